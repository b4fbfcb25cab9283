package secrets

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"encoding/pem"
	"strconv"
	"time"
)

// CertificateBlocks returns the certificates of a PEM file, and none of its keys.
func CertificateBlocks(text []byte) (blocks []byte) {
	const begin, end = "-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"
	for _, part := range bytes.Split(text, []byte(begin))[1:] {
		if inner, _, closed := bytes.Cut(part, []byte(end)); closed && !bytes.Contains(inner, []byte("-")) {
			blocks = append(append(append(blocks, begin...), inner...), end+"\n"...)
		}
	}
	return blocks
}

func decodeCertificates(text []byte) (certificates [][]byte) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, block.Bytes)
		}
	}
	return certificates
}

// JavaKeystore returns Java's cacerts with the authority added. One that is not in the
// JKS format is made again from the bundle; Java reads JKS under either type's name.
func JavaKeystore(existing, bundle, authority []byte) []byte {
	const header, countSize, trustedEntry = "\xfe\xed\xfe\xed\x00\x00\x00\x02", 4, 2
	// The format's checksum starts with the password, in UTF-16, and a fixed phrase.
	const salt = "\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00tMighty Aphrodite"
	be := binary.BigEndian
	store, added := be.AppendUint32([]byte(header), 0), [][]byte{authority}
	if bytes.HasPrefix(existing, []byte(header)) && len(existing) >= len(store)+sha1.Size {
		store = bytes.Clone(existing[:len(existing)-sha1.Size])
	} else {
		added = append(added, decodeCertificates(bundle)...)
	}
	count := store[len(header):][:countSize]
	be.PutUint32(count, be.Uint32(count)+uint32(len(added)))
	text := func(s string) { store = append(be.AppendUint16(store, uint16(len(s))), s...) }
	for i, certificate := range added {
		store = be.AppendUint32(store, trustedEntry)
		text("cordon-" + strconv.Itoa(i))
		store = be.AppendUint64(store, uint64(time.Now().UnixMilli()))
		text("X.509")
		store = append(be.AppendUint32(store, uint32(len(certificate))), certificate...)
	}
	sum := sha1.Sum(append([]byte(salt), store...))
	return append(store, sum[:]...)
}
