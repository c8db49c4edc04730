"""Prints the path of the plugin's jar, for `spark-submit --jars`."""

import argparse

from tsudf import get_jar_path

parser = argparse.ArgumentParser(prog="python -m tsudf", description=__doc__)
parser.add_argument("--spark", metavar="VERSION", help="default: the installed PySpark's version")
try:
    print(get_jar_path(parser.parse_args().spark))
except ValueError as error:
    parser.error(str(error))
