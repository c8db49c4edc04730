<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>tsudf</groupId>
  <artifactId>tsudf-catalog</artifactId>
  <version>0.2.0</version>
  <description>The persistent catalog of a local Spark. One jar serves every supported version.</description>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <maven.compiler.release>17</maven.compiler.release>
    <maven.test.skip>true</maven.test.skip>
    <scala.version>2.13.18</scala.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-sql_2.13</artifactId>
      <version>4.3.0</version>
      <scope>provided</scope>
      <exclusions>
        <exclusion>
          <groupId>org.rocksdb</groupId>
          <artifactId>rocksdbjni</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>

  <build>
    <finalName>tsudf-catalog</finalName>
    <sourceDirectory>src/main/scala</sourceDirectory>
    <plugins>
      <plugin>
        <groupId>net.alchim31.maven</groupId>
        <artifactId>scala-maven-plugin</artifactId>
        <version>4.10.0</version>
        <configuration>
          <recompileMode>all</recompileMode>
          <checkMultipleScalaVersions>false</checkMultipleScalaVersions>
          <jvmArgs>
            <jvmArg>-XX:TieredStopAtLevel=1</jvmArg>
            <jvmArg>-XX:+UseSerialGC</jvmArg>
          </jvmArgs>
          <args>
            <arg>-Xlint</arg>
            <arg>-feature</arg>
            <arg>-Werror</arg>
          </args>
        </configuration>
        <executions>
          <execution>
            <goals>
              <goal>compile</goal>
            </goals>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <groupId>com.diffplug.spotless</groupId>
        <artifactId>spotless-maven-plugin</artifactId>
        <version>3.11.0</version>
        <configuration>
          <scala>
            <scalafmt>
              <version>3.11.1</version>
              <file>${project.basedir}/../spark/.scalafmt.conf</file>
            </scalafmt>
          </scala>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
