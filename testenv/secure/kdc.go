package secure

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"kraftbridge/testenv"
	"kraftbridge/testenv/each"
)

// Realm is the KDC's only realm.
const Realm = "KRAFTBRIDGE.TEST"

const clientConfig = `[libdefaults]
default_realm = %[1]s
dns_lookup_kdc = false
dns_lookup_realm = false
udp_preference_limit = 1

[realms]
%[1]s = {
  kdc = %[2]s
}
`

const serverConfig = `[kdcdefaults]
kdc_listen = %[4]s
kdc_tcp_listen = %[2]s

[realms]
%[1]s = {
  database_name = %[3]s/principal
  key_stash_file = %[3]s/stash
}

[logging]
kdc = STDERR
`

// KDC is MIT's Kerberos server on loopback. Its configuration and database are
// in the Env's directory; it reads nothing of the machine's own.
type KDC struct {
	*testenv.Process
	Config string // the path of its clients' krb5.conf
	// UDPAddr is where it also takes datagrams. Config does not name it.
	UDPAddr string

	env *testenv.Env
	dir string
}

// StartKDC starts the Env's one KDC and waits until it listens.
func StartKDC(ctx context.Context, env *testenv.Env) (*KDC, error) {
	dir := filepath.Join(env.Dir, "kdc")
	k := &KDC{env: env, dir: dir, Config: filepath.Join(dir, "krb5.conf")}
	address, err := env.FreeAddr()
	var udpErr error
	k.UDPAddr, udpErr = freeUDPAddr()
	if err = errors.Join(err, udpErr, os.Mkdir(dir, 0o700),
		replaceFile(k.Config, fmt.Appendf(nil, clientConfig, Realm, address)),
		replaceFile(filepath.Join(dir, "kdc.conf"), fmt.Appendf(nil, serverConfig, Realm, address, dir, k.UDPAddr))); err != nil {
		return nil, err
	}
	if err := k.run(ctx, "kdb5_util", "create", "-s", "-r", Realm, "-P", rand.Text()); err != nil {
		return nil, err
	}
	argv, err := k.command("krb5kdc", "-n")
	if err != nil {
		return nil, err
	}
	if k.Process, err = env.Start("kdc", argv...); err != nil {
		return nil, err
	}
	return k, testenv.Await(ctx, "the KDC", func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return errors.Join(k.Exited(), err)
		}
		return conn.Close()
	})
}

// freeUDPAddr gives the KDC the UDP port that it insists on. Clients use TCP,
// since an Env reserves an address by holding its UDP port.
func freeUDPAddr() (string, error) {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return socket.LocalAddr().String(), socket.Close()
}

// JVMFlag points a JVM, or the bridge through KAFKA_OPTS, at the KDC.
func (k *KDC) JVMFlag() string { return "-Djava.security.krb5.conf=" + k.Config }

// AddPrincipal creates a principal such as "kafka/localhost" and returns the path of its keytab.
func (k *KDC) AddPrincipal(ctx context.Context, name string) (string, error) {
	keytab := filepath.Join(k.dir, strings.ReplaceAll(name, "/", "_")+".keytab")
	if err := k.run(ctx, "kadmin.local", "addprinc", "-randkey", "+requires_preauth", name); err != nil {
		return "", err
	}
	return keytab, k.run(ctx, "kadmin.local", "ktadd", "-k", keytab, name)
}

func (k *KDC) run(ctx context.Context, program string, args ...string) error {
	argv, err := k.command(program, args...)
	if err == nil {
		_, err = k.env.Run(ctx, program, argv...)
	}
	return err
}

// FindKDC says what to install if [StartKDC] would lack a program, or nil.
func FindKDC() error {
	return each.Do([]string{"krb5kdc", "kdb5_util", "kadmin.local"}, func(program string) error {
		_, err := findProgram(program)
		return err
	})
}

func findProgram(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil { // an ordinary user's PATH lacks sbin
		path, err = exec.LookPath("/usr/sbin/" + program)
	}
	if err != nil {
		return "", fmt.Errorf("%s was not found: install MIT Kerberos (Debian, Ubuntu: apt install krb5-kdc krb5-admin-server; "+
			"Fedora: dnf install krb5-server)", program)
	}
	return path, nil
}

func (k *KDC) command(program string, args ...string) ([]string, error) {
	path, err := findProgram(program)
	if err != nil {
		return nil, err
	}
	return append([]string{"env", "KRB5_CONFIG=" + k.Config, "KRB5_KDC_PROFILE=" + filepath.Join(k.dir, "kdc.conf"), path}, args...), nil
}
