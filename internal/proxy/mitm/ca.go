package mitm

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"sync"
	"time"

	"cordon/internal/proxy/endpoint"
)

// certificateAuthority signs for one run. Its key is never written anywhere.
type certificateAuthority struct {
	key         *ecdsa.PrivateKey
	certificate *x509.Certificate
	serverKey   func() (*ecdsa.PrivateKey, error)
}

func newKey() (*ecdsa.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

// clockSlack allows for a clock that is set back during the run.
const clockSlack = 24 * time.Hour

func newCA() (*certificateAuthority, error) {
	key, err := newKey()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "cordon, for one run"},
		NotBefore: time.Now().Add(-clockSlack), NotAfter: time.Now().AddDate(5, 0, 0),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, MaxPathLenZero: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	return &certificateAuthority{key, certificate, sync.OnceValues(newKey)}, err
}

// issue vouches for one host, whatever the client has asked for.
func (a *certificateAuthority) issue(host endpoint.Host) (*tls.Certificate, error) {
	key, err := a.serverKey()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"cordon"}},
		NotBefore: time.Now().Add(-clockSlack), NotAfter: time.Now().AddDate(0, 1, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, BasicConstraintsValid: true,
	}
	if host.Name != "" {
		template.DNSNames = []string{string(host.Name)}
	} else {
		template.IPAddresses = []net.IP{host.Addr.AsSlice()}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
