package tsudf.spark.client

import java.io.{File, IOException}
import java.nio.charset.StandardCharsets.ISO_8859_1
import java.nio.file.{Files, Path}
import java.nio.file.attribute.BasicFileAttributes

import scala.util.Try

import io.grpc.{ChannelCredentials, InsecureChannelCredentials, Metadata, TlsChannelCredentials}
import tsudf.spark.{InvalidStatementException, Settings, StaticSetting, TsudfException}

/** The bearer token and TLS files for a worker. Each use reads the files again, so they can rotate. */
private[client] final class WorkerCredentials private (usesToken: Boolean, usesTls: Boolean) {
  import WorkerCredentials._

  def createChannelCredentials(): ChannelCredentials =
    if (!usesTls) InsecureChannelCredentials.create()
    else {
      val builder = TlsChannelCredentials.newBuilder
      readFile(Settings.TlsCaFile)(path => builder.trustManager(new File(path)))
      readFile(Settings.TlsKeyFile) { keyPath =>
        checkKeyFormat(keyPath)
        readFile(Settings.TlsCertFile)(path =>
          builder.keyManager(new File(path), new File(keyPath)))
      }
      builder.build()
    }

  def createHeaders(): Metadata = {
    val headers = new Metadata
    if (usesToken) readFile(Settings.TokenFile) { path =>
      val token = Files.readString(Path.of(path)).stripPrefix("\uFEFF").trim
      if (!token.matches("[!-~]+"))
        throw TsudfException.workerError(
          s"$path must contain one token of ASCII characters, with no spaces.")
      headers.put(AuthorizationKey, s"Bearer $token")
    }
    headers
  }
}

private[client] object WorkerCredentials {
  private val AuthorizationKey = Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER)
  private val Pkcs8Header = "-----BEGIN PRIVATE KEY-----"
  private val TlsFiles = Seq(Settings.TlsCaFile, Settings.TlsCertFile, Settings.TlsKeyFile)

  /** For a launched worker, whose socket is in a private directory. */
  val Anonymous = new WorkerCredentials(usesToken = false, usesTls = false)

  /** For another host, TLS is on unless it is disabled, so the token never leaks by default. */
  def fromSettings(isLocalAddress: Boolean): WorkerCredentials = {
    if (Settings.TlsCertFile.option.isDefined != Settings.TlsKeyFile.option.isDefined)
      throw new InvalidStatementException(
        s"Set both ${Settings.TlsCertFile.key} and keyFile, or neither.")
    val usesTls =
      Settings.TlsEnabled.option.getOrElse(!isLocalAddress || TlsFiles.exists(_.option.isDefined))
    new WorkerCredentials(usesToken = true, usesTls)
  }

  /** A value that changes whenever one of the TLS files is rewritten or replaced. */
  def getTlsFileVersions: Seq[Any] = TlsFiles.flatMap(_.option).map { path =>
    Try(Files.readAttributes(Path.of(path), classOf[BasicFileAttributes])).toOption
      .map(file => (file.fileKey, file.lastModifiedTime, file.size))
  }

  private def checkKeyFormat(path: String): Unit =
    if (!Files.readString(Path.of(path), ISO_8859_1).contains(Pkcs8Header))
      throw TsudfException.workerError(
        s"${Settings.TlsKeyFile.key} must be PKCS #8 in PEM, with no passphrase. " +
          s"Convert it with: openssl pkcs8 -topk8 -nocrypt -in $path")

  /** Calls `read` with the path in `setting`, if that is set. */
  private def readFile(setting: StaticSetting[String])(read: String => Any): Unit =
    try setting.option.foreach(read)
    catch {
      case error: IOException =>
        throw TsudfException.workerError(s"Cannot read ${setting.key}: $error")
    }
}
