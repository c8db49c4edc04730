"""Registers TypeScript functions with Spark, and calls them from the DataFrame API."""

from tsudf._function import Function
from tsudf._plugin import configure, get_jar_path
from tsudf._registration import Functions, get_functions, register, set_secrets

__all__ = [
    "Function",
    "Functions",
    "configure",
    "get_functions",
    "get_jar_path",
    "register",
    "set_secrets",
]
