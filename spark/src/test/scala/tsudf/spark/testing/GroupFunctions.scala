package tsudf.spark.testing

import java.nio.file.{Files, Path}

import org.apache.spark.sql.classic.SparkSession

object GroupFunctions {

  /** Adds the functions of groups.ts and of udfs/sessions.ts to `session`. */
  def register(session: SparkSession): Unit =
    for (path <- Seq("src/test/resources/groups.ts", "../udfs/sessions.ts"))
      registerSource(session, Files.readString(Path.of(path)))

  def registerSource(session: SparkSession, source: String): Unit = {
    session.sql("CREATE OR REPLACE TEMPORARY FUNCTIONS LANGUAGE TYPESCRIPT AS ?", Array(source))
    ()
  }
}
