// Package testenv runs stock ZooKeeper, Kafka brokers and Kafka controllers as processes on loopback.
//
// A [Release] is a set of Kafka's jars. An [Env] owns a directory, the ports that it handed out and every process that
// it started; none outlives it, or this program, however the program ends. It needs Java 17, on Linux or macOS.
//
// A ZooKeeper-mode broker, with errors left out:
//
//	env, _ := testenv.New(dir)
//	kafka, _ := testenv.Resolve(ctx, "3.9.2", os.Stderr)
//	zk, _ := env.StartZooKeeper(ctx, kafka, testenv.ZooKeeperOptions{})
//	broker, _ := env.NewBroker(kafka, 1, testenv.Properties{"zookeeper.connect": zk.Connect()})
//	testenv.StartServers(ctx, broker)
//	out, _ := env.Tool(ctx, kafka, "topics", "--bootstrap-server", broker.Addr, "--list")
//
// To roll a [Server], stop it, change its Release or its Properties, and start it.
package testenv
