package tsudf.spark.catalog

import java.io.{File, FileNotFoundException, InputStream}
import java.nio.file.{Files, Path}
import java.util.concurrent.TimeUnit

import scala.jdk.CollectionConverters._
import scala.util.{Try, Using}

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.{FileStatus, Path => HadoopPath}
import org.apache.spark.SparkFiles
import tsudf.spark.{InvalidStatementException, TsudfException}
import tsudf.spark.client.{ControlRequests, SharedBlob, WorkerProgram}
import tsudf.spark.proto.{CompileArguments, ControlRequest, ServedModuleList, Signature}
import tsudf.spark.session.SessionSettings

/** Obtains bundles on the driver. Only the worker runs a module's code, never this JVM's process. */
object ModuleLoader {
  private val UriScheme = "[a-zA-Z][a-zA-Z0-9+.-]*:/.*".r
  private val BuildTimeoutMinutes = 10L
  private val StatementLocation = "the statement"

  /** Reads a bundle at any Hadoop URI, or bundles a source file on the driver's disk. */
  def loadFile(location: String, hadoopConf: Configuration, settings: SessionSettings): Bundle = {
    val file = findFile(location, hadoopConf)
    if (!file.isFile)
      throw new InvalidStatementException(s"$location is a directory. Name a module in it.")
    val uri = file.getPath.toUri
    // Hadoop's local file system would reject an edited file that has a stale .crc file.
    def openFile(): InputStream =
      if (uri.getScheme == "file") Files.newInputStream(Path.of(uri.getPath))
      else file.getPath.getFileSystem(hadoopConf).open(file.getPath)
    val bundle =
      if (Bundle.hasBundleHeader(
          Using.resource(openFile())(_.readNBytes(Bundle.HeaderPrefixLength))))
        Using.resource(openFile())(Bundle.read(_, location))
      else if (uri.getScheme == "file") {
        Bundle.checkTextSize(file.getLen, location)
        buildSource(uri.getPath)
      } else
        throw new InvalidStatementException(
          s"$location is not a bundle, and source must be on the driver's own disk. " +
            "Make a bundle with `tsudf build`.")
    describeIfProvisional(bundle, location, settings)
  }

  /** Loads the code in a statement, which is a bundle or a module's source. */
  def loadCode(code: Array[Byte], settings: SessionSettings): Bundle =
    if (Bundle.hasBundleHeader(code)) {
      val bundle = Bundle.fromBytes(code, StatementLocation)
      describeIfProvisional(bundle, bundle.description.getSourceName, settings)
    } else compile("module.ts", None, toSourceBlob(code), settings)

  def loadInlineBody(signature: Signature, body: Array[Byte], settings: SessionSettings): Bundle =
    compile(s"${signature.getName}.ts", Some(signature), toSourceBlob(body), settings)

  /** Stores a part of a large bundle. Returns the hashes of its chunks that the driver still lacks. */
  def uploadPart(part: Array[Byte]): Seq[String] = Bundle.upload(part, StatementLocation)

  /** The functions of the modules that the worker was started with. */
  def listServedFunctions(settings: SessionSettings): Seq[FunctionDescriptor] = {
    val result =
      ControlRequests.send(ControlRequest.newBuilder.setMethod("listServed").build, Nil, settings)
    ServedModuleList.parseFrom(result).getModulesList.asScala.toSeq.flatMap { served =>
      val module = new UdfModule(served.getDescription.getSourceName, served.getHash, blob = None)
      FunctionDescriptor.listAll(module, served.getDescription)
    }
  }

  /** A path with no scheme is tried on the driver's disk, among `--files`, and on `fs.defaultFS`. */
  private def findFile(location: String, hadoopConf: Configuration): FileStatus = {
    if (location.isEmpty) throw new InvalidStatementException("The module's path is empty.")
    val candidates =
      if (UriScheme.matches(location)) Seq(new HadoopPath(location))
      else {
        val addedFiles =
          Seq(SparkFiles.get(location), s"${SparkFiles.getRootDirectory()}/$location")
        (location +: addedFiles).map(path => new HadoopPath(new File(path).toURI)) ++
          Try(new HadoopPath(location)).toOption
      }
    def findStatus(path: HadoopPath) =
      try Some(path.getFileSystem(hadoopConf).getFileStatus(path))
      catch { case _: FileNotFoundException => None }
    candidates.iterator.flatMap(findStatus).nextOption().getOrElse {
      throw new InvalidStatementException(s"The driver finds no file at ${candidates.head}.")
    }
  }

  private def toSourceBlob(source: Array[Byte]) = {
    Bundle.checkTextSize(source.length.toLong, StatementLocation)
    SharedBlob.inline(source)
  }

  private def describeIfProvisional(bundle: Bundle, sourceName: String, settings: SessionSettings) =
    if (bundle.isProvisional) compile(sourceName, None, bundle.toInlineBlob, settings) else bundle

  /** Has the worker compile `blob` if it is not a bundle, load it, and list its functions. */
  private def compile(
      sourceName: String,
      inlineSignature: Option[Signature],
      blob: SharedBlob,
      settings: SessionSettings) = {
    val arguments = CompileArguments.newBuilder.setSourceName(sourceName)
    inlineSignature.foreach(arguments.setInlineSignature)
    val request = ControlRequest.newBuilder
      .setMethod("compile")
      .setModuleHash(blob.hash)
      .setSqlName(inlineSignature.fold(sourceName)(_.getName))
      .setArguments(arguments.build.toByteString)
    try
      Bundle.fromBytes(
        ControlRequests.send(request.build, Seq(blob), settings).toByteArray,
        StatementLocation)
    catch {
      case error: TsudfException if error.isFunctionError =>
        throw new InvalidStatementException(error.text)
    }
  }

  /** Bundles a source file with its imports, and runs none of its code. */
  private def buildSource(sourcePath: String): Bundle = {
    val program = WorkerProgram.getShared()
    val Seq(output, errors) =
      Seq(".js", ".log").map(Files.createTempFile(program.directory, "build-", _)): @unchecked
    val process = program
      .createCommand("build", sourcePath, "-o", output.toString)
      .redirectOutput(ProcessBuilder.Redirect.DISCARD)
      .redirectError(errors.toFile)
      .start()
    try {
      if (!process.waitFor(BuildTimeoutMinutes, TimeUnit.MINUTES))
        throw new InvalidStatementException(
          s"Bundling $sourcePath took more than $BuildTimeoutMinutes minutes.")
      if (process.exitValue != 0)
        throw new InvalidStatementException(Files.readString(errors).trim.stripPrefix("tsudf: "))
      Using.resource(Files.newInputStream(output))(Bundle.read(_, sourcePath))
    } finally {
      process.destroyForcibly()
      Seq(output, errors).foreach(Files.deleteIfExists)
    }
  }
}
