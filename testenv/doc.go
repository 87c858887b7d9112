// Package testenv runs stock ZooKeeper, Kafka brokers and Kafka controllers as processes on loopback.
//
// A [Release] is a set of Kafka's jars. An [Env] owns a directory, the ports that it handed out and every process that
// it started; none outlives it, or this program, however the program ends. It needs Java 17, on Linux or macOS.
//
// A test that needs only ZooKeeper:
//
//	zk := testenv.ZooKeeperForTest(t) // zk.Connect() is its address
//
// A ZooKeeper-mode broker, with errors left out:
//
//	env, kafka := testenv.ForTest(t), testenv.ReleaseForTest(t, "3.9.2")
//	zk, _ := env.StartZooKeeper(ctx, kafka, testenv.ZooKeeperOptions{})
//	broker, _ := env.NewBroker(kafka, 1, testenv.Properties{"zookeeper.connect": zk.Connect()})
//	testenv.StartServers(ctx, broker)
//	out, _ := env.Tool(ctx, kafka, "topics", "--bootstrap-server", broker.Addr, "--list")
//
// To roll a [Server], change its Release or its Properties and call Restart.
package testenv
