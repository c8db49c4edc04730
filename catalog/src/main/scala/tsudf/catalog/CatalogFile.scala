package tsudf.catalog

import java.net.URI
import java.nio.charset.StandardCharsets.UTF_8
import java.nio.file.{Files, NoSuchFileException}
import java.nio.file.StandardCopyOption.ATOMIC_MOVE
import java.nio.file.StandardOpenOption.{SYNC, WRITE}
import java.util.UUID

import scala.util.{Try, Using}

import org.apache.hadoop.fs.Path
import org.apache.spark.sql.catalyst.catalog._
import org.apache.spark.sql.types.{DataType, MetadataBuilder, NullType, StructType}
import org.json4s._
import org.json4s.jackson.JsonMethods

/** `location` is empty for a default database that follows `spark.sql.warehouse.dir`. */
final case class StoredDatabase(
    name: String,
    description: String,
    location: Option[URI],
    properties: Map[String, String],
    tables: Seq[StoredTable],
    functions: Seq[CatalogFunction])

final case class StoredTable(definition: CatalogTable, partitions: Seq[CatalogTablePartition])

/**
 * Reads and writes `catalog.json`: `{"version": 1, "revision": UUID, "databases": [...]}`.
 *
 * A database is a `StoredDatabase`, and each object has its case class's fields. A schema is in
 * Spark's JSON form. A location inside the project starts with `./`, so the project can be moved.
 */
private final class CatalogFile(directory: DataDirectory) {
  import CatalogFile._

  private val file = directory.catalogFile
  private val projectPrefix = directory.projectPath.stripSuffix("/") + "/"

  private lazy val formats: Formats = DefaultFormats.withBigDecimal ++ Seq(
    createSerializer[URI](uri => JString(formatLocation(uri)), json => parseLocation(toText(json))),
    createSerializer[StructType](formatSchema, parseSchema),
    createSerializer[FunctionResourceType](
      kind => JString(kind.resourceType),
      json => FunctionResourceType.fromString(toText(json)))
  )

  /** Returns the file's first bytes, which differ after every write, or None if there is no file. */
  def readHeader(): Option[Seq[Byte]] =
    try Some(Using.resource(Files.newInputStream(file))(_.readNBytes(HeaderBytes).toSeq))
    catch { case _: NoSuchFileException => None }

  def read(): Seq[StoredDatabase] = readDatabases(_.extract(formats, manifest[StoredDatabase]))

  def readDatabaseNames(): Seq[String] = readDatabases(database => toText(database \ "name"))

  private def readDatabases[T](convert: JValue => T): Seq[T] = {
    val json = reportCorruption(JsonMethods.parse(Files.readString(file).stripPrefix("\uFEFF")))
    json \ "version" match {
      case JInt(version) if version > Version =>
        throw new IllegalStateException(
          s"$file has format version $version, and this tsudf reads version $Version. Upgrade tsudf.")
      case _ => reportCorruption((json \ "databases").asInstanceOf[JArray].arr.map(convert))
    }
  }

  /** Replaces the file atomically. Only its owner can read it, as table options hold passwords. */
  def write(databases: Seq[StoredDatabase]): Unit = {
    val json = JObject(
      "version" -> JInt(Version),
      "revision" -> JString(UUID.randomUUID.toString),
      "databases" -> Extraction.decompose(databases)(formats))
    val draft = Files.createTempFile(file.getParent, "catalog-", ".tmp")
    try {
      Files.write(draft, JsonMethods.compact(json).getBytes(UTF_8), WRITE, SYNC)
      Files.move(draft, file, ATOMIC_MOVE)
    } finally Files.deleteIfExists(draft)
  }

  private def reportCorruption[T](parse: => T): T = Try(parse).fold(
    error =>
      throw new IllegalStateException(
        s"Cannot read the list of tables in $file: ${error.getMessage}\n" +
          s"Restore that file, or move ${file.getParent} away to start with no tables."),
    identity
  )

  private def formatLocation(uri: URI): String =
    if (uri.getScheme == "file" && s"${uri.getPath}/".startsWith(projectPrefix))
      "./" + uri.getPath.drop(projectPrefix.length)
    else uri.toString

  private def parseLocation(text: String): URI =
    if (text.startsWith("./")) new Path("file", null, projectPrefix + text.drop(2)).toUri
    else new URI(text)
}

private object CatalogFile {
  private val Version = 1
  private val HeaderBytes = 80
  private val UnsupportedSchemaKey = "tsudf.unsupportedSchema"

  /** Returns true if a later version of Spark created `table` with a type that this one lacks. */
  def hasUnsupportedSchema(table: CatalogTable): Boolean = findUnsupported(table.schema).isDefined

  private def findUnsupported(schema: StructType): Option[String] =
    schema.map(_.metadata).collectFirst {
      case metadata if metadata.contains(UnsupportedSchemaKey) =>
        metadata.getString(UnsupportedSchemaKey)
    }

  private def formatSchema(schema: StructType): JValue =
    JsonMethods.parse(findUnsupported(schema).getOrElse(schema.json))

  /** An unsupported schema is kept as text, so that the next write stores it unchanged. */
  private def parseSchema(json: JValue): StructType = {
    val text = JsonMethods.compact(json)
    Try(DataType.fromJson(text).asInstanceOf[StructType]).getOrElse {
      val metadata = new MetadataBuilder().putString(UnsupportedSchemaKey, text).build()
      new StructType().add("unsupported", NullType, nullable = true, metadata)
    }
  }

  private def toText(json: JValue): String = json.asInstanceOf[JString].s

  private def createSerializer[T: Manifest](format: T => JValue, parse: JValue => T) =
    new CustomSerializer[T](_ =>
      ({ case json if json != JNothing => parse(json) }, { case value: T => format(value) }))
}
