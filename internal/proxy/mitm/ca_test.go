package mitm

import (
	"bytes"
	"crypto/sha1"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"slices"
	"strings"
	"testing"

	"cordon/internal/proxy/endpoint"
)

func TestACertificateVouchesForOneHost(t *testing.T) {
	ca, err := newCA()
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(ca.certificate)
	names := []string{"a.test", "x.a.test", "192.0.2.7", "2001:db8::7"}
	for _, name := range names {
		host, _ := endpoint.ParseHost(name)
		issued, err := ca.issue(host)
		if err != nil {
			t.Fatal(err)
		}
		leaf, err := x509.ParseCertificate(issued.Certificate[0])
		if err != nil || leaf.IsCA {
			t.Fatalf("%s: %v", name, err)
		}
		for _, asked := range names {
			if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: asked}); (err == nil) != (asked == name) {
				t.Errorf("%s as %s: %v", name, asked, err)
			}
		}
	}
}

func pemOf(kind, content string) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: []byte(content)}))
}

// Each certificate that the library finds is kept, and nothing of another kind gets through.
func FuzzWriteCertificates(f *testing.F) {
	one, key := pemOf("CERTIFICATE", "one"), pemOf("PRIVATE KEY", "key")
	for _, seed := range []string{"", key, "# note\n", "-----BEGIN CERTIFICATE-----\n" + key + "-----END CERTIFICATE-----\n", "\ufeff" + one} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, before string) {
		var bundle strings.Builder
		WriteCertificates(&bundle, []byte(before+"\n"+strings.ReplaceAll(one, "\n", "\r\n")+key))
		rest := strings.NewReplacer("-----BEGIN CERTIFICATE-----", "", "-----END CERTIFICATE-----", "").Replace(bundle.String())
		if strings.Contains(rest, "-") || !strings.HasSuffix(strings.ReplaceAll(bundle.String(), "\r", ""), one) {
			t.Errorf("%q", bundle.String())
		}
	})
}

// readKeystore returns the certificates of a JKS file whose password is "changeit".
func readKeystore(t *testing.T, store string) (certificates []string) {
	body := store[:len(store)-sha1.Size]
	if sum := sha1.Sum([]byte("\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00tMighty Aphrodite" + body)); string(sum[:]) != store[len(body):] {
		t.Fatal("the checksum is wrong")
	}
	rest := bytes.NewBufferString(body)
	long := func() int { return int(binary.BigEndian.Uint32(rest.Next(4))) }
	text := func() string { return string(rest.Next(int(binary.BigEndian.Uint16(rest.Next(2))))) }
	if uint32(long()) != 0xfeedfeed || long() != 2 {
		t.Fatal("the header is wrong")
	}
	aliases := map[string]bool{}
	for range long() {
		kind, alias := long(), text()
		rest.Next(8)
		if kind != 2 || text() != "X.509" || aliases[alias] {
			t.Fatalf("the entry %q is wrong, or takes another's place", alias)
		}
		aliases[alias] = true
		certificates = append(certificates, string(rest.Next(long())))
	}
	if rest.Len() > 0 {
		t.Fatal("there is more than the count says")
	}
	return certificates
}

func TestJavaKeystore(t *testing.T) {
	made := JavaKeystore([]byte("PKCS#12"), pemOf("CERTIFICATE", "system")+pemOf("PRIVATE KEY", "key"), []byte("first"))
	if got := readKeystore(t, made); !slices.Equal(got, []string{"first", "system"}) {
		t.Errorf("made from the bundle: %q", got)
	}
	extended := JavaKeystore([]byte(made), pemOf("CERTIFICATE", "unused"), []byte("second"))
	if got := readKeystore(t, extended); !slices.Equal(got, []string{"first", "system", "second"}) {
		t.Errorf("extended: %q", got)
	}
}

// An existing store's entries are copied unread, and any other file is replaced.
func FuzzJavaKeystore(f *testing.F) {
	valid := JavaKeystore(nil, "", []byte("old"))
	for _, size := range []int{0, 8, 31, 32, len(valid)} {
		f.Add([]byte(valid[:size]))
	}
	f.Fuzz(func(t *testing.T, existing []byte) {
		store := JavaKeystore(existing, "", []byte("the CA"))
		if len(existing) < 32 || string(existing[:8]) != valid[:8] {
			if got := readKeystore(t, store); !slices.Equal(got, []string{"the CA"}) {
				t.Errorf("%q", got)
			}
		} else if !strings.HasPrefix(store[12:], string(existing[12:len(existing)-sha1.Size])) || !strings.HasSuffix(store[:len(store)-sha1.Size], "the CA") {
			t.Errorf("%q became %q", existing, store)
		}
	})
}
