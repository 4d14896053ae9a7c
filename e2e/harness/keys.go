package harness

import (
	"crypto/tls"
	"net"
	"path/filepath"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	certFile = "tls.crt"
	keyFile  = "tls.key"
)

// keys are a cluster's secrets, in PEM.
type keys struct {
	cert, key       []byte // cert holds the serving certificate and then its CA
	serviceAccounts []byte
}

func newKeys() (keys, error) {
	var k keys
	var err error
	if k.cert, k.key, err = cert.GenerateSelfSignedCertKey("localhost", []net.IP{net.ParseIP(loopback)}, nil); err != nil {
		return k, err
	}
	k.serviceAccounts, err = keyutil.MakeEllipticPrivateKeyPEM()
	return k, err
}

// Certificate is the API server's certificate for 127.0.0.1. A proxy or a
// webhook that serves it is trusted by whoever trusts Access.CA.
func (c *Cluster) Certificate() (tls.Certificate, error) {
	return tls.LoadX509KeyPair(filepath.Join(c.Dir, certFile), filepath.Join(c.Dir, keyFile))
}
