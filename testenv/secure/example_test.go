package secure_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"kraftbridge/testenv"
	"kraftbridge/testenv/secure"
)

// Mutual TLS for a broker whose principal is User:CN=broker.
func Example() {
	dir, err := os.MkdirTemp("", "example-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	authority, err := secure.NewAuthority(dir, "ca")
	if err != nil {
		log.Fatal(err)
	}
	stores, err := authority.Issue(secure.Request{Name: "broker"}, secure.JKS)
	if err != nil {
		log.Fatal(err)
	}
	settings := stores.Properties("ssl.").With(testenv.Properties{"ssl.client.auth": "required"})

	fmt.Println(settings["ssl.keystore.type"], filepath.Base(settings["ssl.keystore.location"]))
	// Output: JKS broker.keystore.jks
}
