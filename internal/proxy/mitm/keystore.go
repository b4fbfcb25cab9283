package mitm

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"encoding/pem"
	"strconv"
	"strings"
	"time"
)

// WriteCertificates copies the certificates of a PEM file, and none of its keys.
func WriteCertificates(bundle *strings.Builder, text []byte) {
	const begin, end = "-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"
	for _, part := range bytes.Split(text, []byte(begin))[1:] {
		if inner, _, closed := bytes.Cut(part, []byte(end)); closed && !bytes.Contains(inner, []byte("-")) {
			bundle.WriteString(begin)
			bundle.Write(inner)
			bundle.WriteString(end + "\n")
		}
	}
}

func decodeCertificates(text []byte) (certificates [][]byte) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, block.Bytes)
		}
	}
	return certificates
}

// JavaKeystore returns Java's cacerts with the CA added. One that is not in the
// JKS format is made again from the bundle; Java reads JKS under either type's name.
func JavaKeystore(existing []byte, bundle string, ca []byte) string {
	const header, countSize, trustedEntry = "\xfe\xed\xfe\xed\x00\x00\x00\x02", 4, 2
	// The format's checksum starts with the password, in UTF-16, and a fixed phrase.
	const salt = "\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00tMighty Aphrodite"
	be := binary.BigEndian
	var count uint32
	var entries []byte
	added := [][]byte{ca}
	if rest, ok := bytes.CutPrefix(existing, []byte(header)); ok && len(rest) >= countSize+sha1.Size {
		count, existing = be.Uint32(rest), rest[countSize:len(rest)-sha1.Size]
	} else {
		added, existing = append(added, decodeCertificates([]byte(bundle))...), nil
	}
	text := func(s string) { entries = append(be.AppendUint16(entries, uint16(len(s))), s...) }
	for i, certificate := range added {
		entries = be.AppendUint32(entries, trustedEntry)
		text("cordon-" + strconv.Itoa(i))
		entries = be.AppendUint64(entries, uint64(time.Now().UnixMilli()))
		text("X.509")
		entries = append(be.AppendUint32(entries, uint32(len(certificate))), certificate...)
	}
	var store strings.Builder
	store.Grow(len(header) + countSize + len(existing) + len(entries) + sha1.Size)
	sum := sha1.New()
	sum.Write([]byte(salt))
	for _, part := range [][]byte{be.AppendUint32([]byte(header), count+uint32(len(added))), existing, entries} {
		store.Write(part)
		sum.Write(part)
	}
	store.Write(sum.Sum(nil))
	return store.String()
}
