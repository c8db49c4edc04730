package tsudf.spark.client

import java.net.{SocketAddress, UnixDomainSocketAddress}
import java.nio.file.Path
import java.util.concurrent.{CountDownLatch, TimeUnit}
import javax.net.ssl.SSLException

import io.grpc.{ConnectivityState, ManagedChannel, Metadata, Status}
import io.grpc.ConnectivityState.{CONNECTING, IDLE, READY, TRANSIENT_FAILURE}
import io.grpc.netty.shaded.io.grpc.netty.NettyChannelBuilder
import io.grpc.netty.shaded.io.netty.channel.{ChannelOption, MultiThreadIoEventLoopGroup}
import io.grpc.netty.shaded.io.netty.channel.nio.NioIoHandler
import io.grpc.netty.shaded.io.netty.channel.socket.nio.{NioDomainSocketChannel, NioSocketChannel}
import io.grpc.netty.shaded.io.netty.util.concurrent.DefaultThreadFactory
import tsudf.spark.TsudfException

/** One HTTP/2 connection to one of a worker's processes. `description` ends each error message. */
private[client] final class Connection(
    address: SocketAddress,
    authority: String,
    credentials: WorkerCredentials,
    val description: String,
    val sharedMemoryDirectory: Option[Path] = None) {
  import Connection._

  // The channel uses NIO, because Netty's native transport does not survive relocation.
  val channel: ManagedChannel = {
    val builder = NettyChannelBuilder.forAddress(address, credentials.createChannelCredentials())
    if (address.isInstanceOf[UnixDomainSocketAddress])
      builder
        .channelType(classOf[NioDomainSocketChannel], classOf[UnixDomainSocketAddress])
        // gRPC sets this option, and Netty would log a warning that a Unix socket lacks it.
        .withOption(ChannelOption.SO_KEEPALIVE, null)
    else
      builder
        .channelType(classOf[NioSocketChannel])
        .keepAliveTime(KeepAliveIntervalSeconds, TimeUnit.SECONDS)
        .keepAliveTimeout(KeepAliveTimeoutSeconds, TimeUnit.SECONDS)
    builder
      .overrideAuthority(authority)
      .eventLoopGroup(eventLoops)
      .directExecutor()
      .disableRetry()
      .flowControlWindow(4 << 20)
      .maxInboundMessageSize(MaxMessageBytes)
      .build()
  }

  def createHeaders(): Metadata = credentials.createHeaders()

  def state: ConnectivityState = channel.getState(true)

  /** Waits until the channel is ready or has failed. In any other state a call could hang. */
  def awaitConnected(): Connection = {
    val deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(ConnectTimeoutSeconds)
    if (state == TRANSIENT_FAILURE) channel.resetConnectBackoff()
    var lastState = state
    while (lastState == IDLE || lastState == CONNECTING) {
      val changed = new CountDownLatch(1)
      channel.notifyWhenStateChanged(lastState, () => changed.countDown())
      if (!changed.await(deadline - System.nanoTime(), TimeUnit.NANOSECONDS))
        throw new ConnectionFailure(this, Status.UNAVAILABLE.withDescription("no response"), Nil)
      lastState = state
    }
    this
  }

  def isReady: Boolean = state == READY
}

private object Connection {
  private val MaxMessageBytes = 128 << 20
  private val ConnectTimeoutSeconds = 5L
  private val KeepAliveIntervalSeconds = 15L
  private val KeepAliveTimeoutSeconds = 25L

  private lazy val eventLoops = new MultiThreadIoEventLoopGroup(
    (Runtime.getRuntime.availableProcessors + 3) / 4,
    new DefaultThreadFactory("tsudf-grpc", true),
    NioIoHandler.newFactory())

  /** Node resets a request whose authority is a socket's path. */
  val SocketAuthority = "localhost"

  /** Enough connections to reach each process of a worker, which has one for every four cores. */
  def getPoolSize(coreCount: Int): Int = (coreCount + 1) / 2
}

private[client] final class ConnectionFailure(
    connection: Connection,
    status: Status,
    sqlNames: Seq[String])
    extends TsudfException(
      TsudfException.WorkerErrorTag,
      ConnectionFailure.formatMessage(connection.description, status, sqlNames)) {

  /** True if the request never left this JVM. */
  val wasUnreachable: Boolean =
    Seq(TRANSIENT_FAILURE, CONNECTING).contains(connection.channel.getState(false))

  // A method would make `status` a field, and a task's exception must be serializable.
  val isRetryable: Boolean =
    status.getCode == Status.Code.UNAVAILABLE && !ConnectionFailure.isTlsFailure(status)
}

private object ConnectionFailure {
  private def listCauses(status: Status) =
    Iterator.iterate(status.getCause)(_.getCause).takeWhile(_ != null).toSeq

  private def isTlsFailure(status: Status) = listCauses(status).exists(_.isInstanceOf[SSLException])

  private def formatMessage(worker: String, status: Status, sqlNames: Seq[String]): String = {
    val reason = listCauses(status).lastOption
      .flatMap(cause => Option(cause.getMessage))
      .getOrElse(Option(status.getDescription).fold(s"${status.getCode}")(_.linesIterator.next()))
    val running = if (sqlNames.isEmpty) "" else s" while running ${sqlNames.mkString(", ")}"
    if (status.getCode == Status.Code.UNAUTHENTICATED)
      s"The tsudf worker rejected the token. Check spark.tsudf.worker.tokenFile. $worker"
    else if (isTlsFailure(status))
      s"TLS with the tsudf worker failed: $reason. Check spark.tsudf.worker.tls.*. $worker"
    else s"The connection to the tsudf worker failed$running: ${reason.stripSuffix(".")}. $worker"
  }
}
