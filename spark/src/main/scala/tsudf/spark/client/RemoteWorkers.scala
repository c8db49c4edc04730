package tsudf.spark.client

import java.net.{InetAddress, InetSocketAddress, SocketAddress, UnixDomainSocketAddress}
import java.util.concurrent.ThreadLocalRandom

import scala.collection.mutable
import scala.concurrent.duration._
import scala.util.Try

import tsudf.spark.{InvalidStatementException, Settings, TsudfException}

/** Sidecars and remote servers. Streams go round-robin to all addresses that the names resolve to. */
private[client] final class RemoteWorkers(addresses: Seq[String]) extends Worker {
  import RemoteWorkers._

  private val targets = addresses.map(parseTarget)
  private val poolSize = Connection.getPoolSize(WorkerSizing.forThisJvm().taskSlotCount).max(2)
  private val pools = mutable.LinkedHashMap.empty[SocketAddress, Seq[Connection]]
  private var tlsFileVersions = WorkerCredentials.getTlsFileVersions
  private var nextLookup = Deadline.now
  // The start is random, so that executors do not all begin with the first address.
  private var nextConnectionIndex = ThreadLocalRandom.current.nextLong(1L << 16)

  def connect(deadline: Deadline): Connection = {
    var connection = selectConnection()
    // A headless service has no address until one of its pods is ready.
    while (connection.isEmpty && deadline.hasTimeLeft()) {
      Thread.sleep(500)
      connection = selectConnection()
    }
    connection.map(_.awaitConnected()).getOrElse {
      throw TsudfException.workerError(
        s"The tsudf worker's name does not resolve: ${addresses.mkString(", ")}.")
    }
  }

  private def selectConnection(): Option[Connection] = synchronized {
    def connections = pools.values.toSeq.transpose.flatten
    if (nextLookup.isOverdue() || !connections.exists(_.isReady)) refreshPools()
    val candidates = Some(connections.filter(_.isReady)).filter(_.nonEmpty).getOrElse(connections)
    nextConnectionIndex += 1
    Option.when(candidates.nonEmpty)(candidates((nextConnectionIndex % candidates.size).toInt))
  }

  private def refreshPools(): Unit = {
    nextLookup = LookupInterval.fromNow
    // A channel reconnects with the certificates that it was created with.
    val versions = WorkerCredentials.getTlsFileVersions
    if (versions != tlsFileVersions) pools.keys.toSeq.foreach(removePool)
    tlsFileVersions = versions
    // After a long outage, gRPC's backoff would delay the next attempt by minutes.
    pools.values.flatten.foreach(_.channel.resetConnectBackoff())
    val resolved = targets.flatMap(target => target.resolve().map(_ -> target)).toMap
    // If the name service is down, its previous response stays in use.
    if (resolved.nonEmpty) pools.keys.toSeq.filterNot(resolved.contains).foreach(removePool)
    for ((address, target) <- resolved if !pools.contains(address)) {
      val credentials = WorkerCredentials.fromSettings(isLocalAddress(address))
      val description = s"Its address is ${target.text}."
      pools(address) =
        Seq.fill(poolSize)(new Connection(address, target.authority, credentials, description))
    }
  }

  /** Streams that are running on the pool's connections continue. */
  private def removePool(address: SocketAddress): Unit =
    pools.remove(address).get.foreach(_.channel.shutdown())

  def close(): Unit = synchronized(pools.values.flatten.foreach(_.channel.shutdownNow()))
}

private[client] object RemoteWorkers {
  private val LookupInterval = 30.seconds
  private val UnixSocket = "unix:(?://(?=/))?(.+)".r
  private val HostAndPort = """(\[[\da-fA-F:.]+]|[\w.-]+):(\d{1,5})""".r

  final class Target(val text: String, val authority: String, val resolve: () => Seq[SocketAddress])

  def parseTarget(text: String): Target = text match {
    case UnixSocket(path) =>
      new Target(text, Connection.SocketAuthority, () => Seq(UnixDomainSocketAddress.of(path)))
    case HostAndPort(host, port) if port.toInt < 65536 =>
      def hosts = Try(InetAddress.getAllByName(host).toSeq).getOrElse(Nil)
      new Target(text, text, () => hosts.map(new InetSocketAddress(_, port.toInt)))
    case _ =>
      throw new InvalidStatementException(
        s"${Settings.WorkerAddress.key} takes unix:PATH or HOST:PORT, not '$text'.")
  }

  private def isLocalAddress(address: SocketAddress): Boolean = address match {
    case internet: InetSocketAddress => internet.getAddress.isLoopbackAddress
    case _ => true
  }
}
