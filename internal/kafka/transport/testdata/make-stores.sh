#!/bin/sh
# Makes the throwaway stores in ./stores with OpenSSL 3 and Java 17. Passwords are store-pass unless one is given below.
set -eu
out=$(cd "$(dirname "$0")" && pwd)/stores
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
export LC_ALL=C.UTF-8

# issue NAME ISSUER DAYS SERIAL EXTENSIONS
issue() {
	openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout "$1.key" -subj "/CN=$1" -out "$1.csr" 2>/dev/null
	signer="-CA $2.crt -CAkey $2.key"
	[ "$1" != "$2" ] || signer="-signkey $1.key"
	printf '%b' "$5" >extensions
	# shellcheck disable=SC2086
	openssl x509 -req -in "$1.csr" $signer -days "$3" -set_serial "$4" -extfile extensions -out "$1.crt" 2>/dev/null
	cat "$1.crt" >"$1.chain"
	[ "$1" = "$2" ] || cat "$2.chain" >>"$1.chain"
	cat "$1.key" "$1.chain" >"$1.pem"
}
ca='basicConstraints=critical,CA:true\n' leaf='subjectAltName=IP:127.0.0.1\n'
issue ca ca 36500 1 "$ca"
issue node ca 36500 2 "$leaf"
issue late ca -1 3 "$leaf"
issue negative ca 36500 -4 "$leaf"
issue client-only ca 36500 5 "${leaf}extendedKeyUsage=clientAuth"
issue expired-ca ca -1 6 "$ca"
issue of-expired expired-ca 36500 7 "$leaf"
issue narrow-ca ca 36500 8 "${ca}extendedKeyUsage=clientAuth"
issue of-narrow narrow-ca 36500 9 "$leaf"
issue odd-root odd-root -1 -10 "${ca}1.2.3.4=critical,ASN1:NULL"
issue of-odd odd-root 36500 11 "$leaf"
issue old-root old-root -1 12 "$ca"
issue of-old old-root 36500 13 "$leaf"
issue of-leaf node 36500 14 "$leaf"
cp node.pem late.pem negative.pem client-only.pem of-*.pem ca.crt node.crt late.crt expired-ca.crt odd-root.crt old-root.crt "$out"

p12() { file=$1 name=$2 && shift 2 && openssl pkcs12 -export -in "$name.pem" -name "$name" -passout pass:store-pass -out "$file" "$@"; }
p12 chain.p12 node
p12 no-mac.p12 node -nomac -certpbe AES-256-CBC
p12 rc2.p12 node -legacy
p12 rc2-128.p12 node -legacy -certpbe PBE-SHA1-RC2-128 -macalg sha512
p12 unmarked.p12 ca -nokeys
p12 odd.p12 of-odd

trust() { file=$1 && shift && keytool -importcert -noprompt -alias ca -file ca.crt -keystore "$file" -storepass store-pass "$@" 2>/dev/null; }
trust trust.p12
trust no-mac-trust.p12 -J-Dkeystore.pkcs12.macAlgorithm=NONE
trust clear-trust.p12 -J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE
trust open-trust.p12 -J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE -J-Dkeystore.pkcs12.macAlgorithm=NONE

copy() { from=$1 to=$2 && shift 2 && keytool -importkeystore -srckeystore "$from" -srcstorepass store-pass -destkeystore "$to" "$@" 2>/dev/null; }
copy odd.p12 mixed.p12 -deststorepass store-pass
copy chain.p12 mixed.p12 -deststorepass store-pass
keytool -genseckey -alias secret -keyalg AES -keysize 128 -keystore mixed.p12 -storepass store-pass 2>/dev/null
trust mixed.p12
copy chain.p12 sha512.p12 -deststorepass store-pass -J-Dkeystore.pkcs12.keyProtectionAlgorithm=PBEWithHmacSHA512AndAES_128
copy chain.p12 wide.jks -deststoretype JKS -deststorepass 'störe-пароль-🔑' -srcalias node -destkeypass 'kéy-密码-pass'
keytool -importcert -noprompt -alias ca -file ca.crt -keystore wide.jks -storepass 'störe-пароль-🔑' 2>/dev/null

cat >OwnPassword.java <<'END'
import java.io.*;
import java.security.KeyStore;

class OwnPassword {
    public static void main(String[] args) throws Exception {
        char[] password = "store-pass".toCharArray();
        KeyStore store = KeyStore.getInstance(new File("chain.p12"), password);
        store.setKeyEntry("node", store.getKey("node", password), "key-pass".toCharArray(), store.getCertificateChain("node"));
        store.store(new FileOutputStream("own-password.p12"), password);
    }
}
END
java OwnPassword.java
rm odd.p12
cp ./*.p12 ./*.jks "$out"
