package tsudf.spark.session

import java.util.{Collections, LinkedHashMap, Map => JavaMap}

import tsudf.spark.catalog.FunctionDescriptor
import tsudf.spark.proto.Signature

/** The signatures that the worker has resolved for a session's most recent distinct calls. */
final class SignatureCache {
  import SignatureCache._

  private val entries =
    Collections.synchronizedMap(new LinkedHashMap[Key, Signature](16, 0.75f, true) {
      override def removeEldestEntry(eldest: JavaMap.Entry[Key, Signature]): Boolean =
        size > MaxSize
    })

  /** `compute` runs without a lock, so that a slow request delays no other query. */
  def getOrCompute(key: Key)(compute: => Signature): Signature =
    Option(entries.get(key)).getOrElse {
      val signature = compute
      Option(entries.putIfAbsent(key, signature)).getOrElse(signature)
    }
}

object SignatureCache {

  /** The function as declared, its settings, and the hash of the call's types and literals. */
  type Key = (FunctionDescriptor, SessionSettings, String)

  private val MaxSize = 1000
}
