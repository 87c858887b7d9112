package secure

import (
	"net"

	"kraftbridge/testenv"
)

// ZooKeeperSASL is what a ZooKeeper's Settings need, beside a JAAS file with a
// Server section. Kerberos principals of one service share an identity, as brokers' must.
func ZooKeeperSASL() testenv.Properties {
	return testenv.Properties{
		"authProvider.sasl":                 "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
		"kerberos.removeHostFromPrincipal":  "true",
		"kerberos.removeRealmFromPrincipal": "true",
	}
}

// ZooKeeperServer is what the Settings of a one-node ZooKeeper need to serve
// mutual TLS at address, which is in addition to its plain port.
func (s Stores) ZooKeeperServer(address string) testenv.Properties {
	host, port, _ := net.SplitHostPort(address)
	p := testenv.Properties{
		"secureClientPortAddress": host, "secureClientPort": port,
		"serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory",
		"ssl.keyStore.type": string(s.Format), "ssl.keyStore.location": s.KeyStore,
		"ssl.trustStore.type": string(s.Format), "ssl.trustStore.location": s.TrustStore,
	}
	if s.Format != PEM {
		p["ssl.keyStore.password"], p["ssl.trustStore.password"] = s.Password, s.Password
	}
	return p
}

// ZooKeeperClient is what a broker or a bridge node needs to reach ZooKeeper over TLS.
func (s Stores) ZooKeeperClient() testenv.Properties {
	return s.Properties("zookeeper.ssl.").With(testenv.Properties{
		"zookeeper.ssl.client.enable": "true",
		"zookeeper.clientCnxnSocket":  "org.apache.zookeeper.ClientCnxnSocketNetty",
	})
}
