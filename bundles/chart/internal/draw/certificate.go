package draw

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"time"
)

func parseCertificate(text string) *x509.Certificate {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil
	}
	certificate, _ := x509.ParseCertificate(block.Bytes)
	return certificate
}

// expiring returns d's certificate if it has less than a tenth of its life left.
// Helm renews one at every upgrade, so a chart has no other way to do it.
func (d Draw) expiring(at time.Time) *x509.Certificate {
	c := parseCertificate(d.Parts[0])
	if c == nil || c.NotAfter.Sub(at) > c.NotAfter.Sub(c.NotBefore)/10 {
		return nil
	}
	return c
}

// Expiring returns the certificates in use that the next upgrade will renew.
func (m Memory) Expiring(at time.Time) []*x509.Certificate {
	var found []*x509.Certificate
	for _, d := range m.Draws {
		if c := d.expiring(at); c != nil && d.Key != "" && len(d.Places) > 0 {
			found = append(found, c)
		}
	}
	return found
}

// certifies reports whether a certificate is for the names in the arguments of
// one of Sprig's functions: the common name, then perhaps addresses and hosts.
func certifies(text string, args []any) bool {
	c := parseCertificate(text)
	if c == nil || c.Subject.CommonName != args[0] {
		return false
	}
	have := slices.Clone(c.DNSNames)
	for _, address := range c.IPAddresses {
		have = append(have, address.String())
	}
	var want []string
	for _, arg := range args {
		list, _ := arg.([]any)
		for _, name := range list {
			want = append(want, fmt.Sprint(name))
		}
	}
	slices.Sort(have)
	slices.Sort(want)
	return slices.Equal(have, want)
}
