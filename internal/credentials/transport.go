package credentials

import (
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"slices"
	"strings"
	"sync"

	"cordon/internal/proxy/endpoint"
)

// Set is the secrets of one run.
type Set struct {
	secrets []*Secret
	swaps   []swap
}

// NewSet takes secrets that have their values.
func NewSet(secrets []*Secret) *Set {
	set := &Set{secrets: secrets}
	for _, s := range secrets {
		set.swaps = append(set.swaps, s.swaps()...)
	}
	// One value may be part of another.
	slices.SortStableFunc(set.swaps, func(a, b swap) int { return len(b.from) - len(a.from) })
	return set
}

// Covers reports whether a secret is meant for the endpoint.
func (set *Set) Covers(to endpoint.Endpoint) bool {
	return slices.ContainsFunc(set.secrets, func(s *Secret) bool { return s.Covers(to) })
}

// Transport injects secrets into the requests for one endpoint, and scrubs the replies.
// No real value exists outside its RoundTrip.
type Transport struct {
	Secrets *Set
	To      endpoint.Endpoint
	Next    http.RoundTripper
	// Used is given a secret's name each time that it is put into a request.
	Used func(name string)
}

// Refusal is a request that a secret's rules forbid.
type Refusal struct {
	Subject string
	Rule    error
}

func (r *Refusal) Error() string { return "denied " + r.Subject + ": " + r.Rule.Error() }

// ErrEncoding is why a reply is withheld.
var ErrEncoding = errors.New("its reply is in an encoding that cannot be searched for the secret")

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(in *http.Request) (*http.Response, error) {
	var swaps []swap
	r := in.Clone(httptrace.WithClientTrace(in.Context(), &httptrace.ClientTrace{
		// This runs before the proxy's own hook, which passes the same header on.
		Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
			scrubHeader(http.Header(header), swaps)
			return nil
		},
	}))
	r.Trailer = in.Trailer
	for _, s := range t.Secrets.secrets {
		if s.Covers(t.To) && s.inject(r.Header, &swaps) {
			if err := s.permit(r); err != nil {
				return nil, &Refusal{in.Method + " " + t.To.String() + in.URL.EscapedPath(), err}
			}
			t.Used(s.Name)
		}
	}
	// A reply without a secret may still hold what an earlier request left on the server.
	swaps = slices.Concat(swaps, t.Secrets.swaps)
	keepReadable(r.Header)
	response, err := t.Next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if err := scrubResponse(response, swaps); err != nil {
		response.Body.Close()
		return nil, err
	}
	return response, nil
}

// keepReadable asks for no reply that scrubbing could not see through.
func keepReadable(header http.Header) {
	encoding := "identity"
	if strings.Contains(header.Get("Accept-Encoding"), "gzip") && header.Get("Range") == "" {
		encoding = "gzip"
	}
	header.Set("Accept-Encoding", encoding)
	header.Del("Sec-Websocket-Extensions")
	header.Del("Grpc-Accept-Encoding")
	if !strings.EqualFold(header.Get("Upgrade"), "websocket") {
		header.Del("Upgrade")
		header.Del("Connection")
	}
}

func scrubResponse(r *http.Response, swaps []swap) error {
	encoding := strings.ToLower(strings.Join(r.Header.Values("Content-Encoding"), ","))
	r.Status = scrubText(r.Status, swaps)
	scrubHeader(r.Header, swaps)
	scrubHeader(r.Trailer, swaps)
	b := &body{scrubber: scrubber{source: r.Body, swaps: swaps}, Closer: r.Body, response: r}
	if stream, ok := r.Body.(halfCloser); ok && r.StatusCode == http.StatusSwitchingProtocols {
		if r.Header.Get("Sec-Websocket-Extensions") != "" {
			return ErrEncoding
		}
		b.framing = &framing{parse: webSocketHeader}
		r.Body = upgraded{b, stream}
		return nil
	}
	if kind, _, _ := strings.Cut(r.Header.Get("Content-Type"), "+"); kind == "application/grpc" {
		b.framing = &framing{parse: grpcHeader}
	}
	switch messages := r.Header.Get("Grpc-Encoding"); {
	case messages != "" && messages != "identity":
		return ErrEncoding
	case encoding == "", encoding == "identity":
	case r.ContentLength == 0, r.Request.Method == http.MethodHead, r.StatusCode == http.StatusNotModified:
	case (encoding == "gzip" || encoding == "x-gzip") && r.StatusCode != http.StatusPartialContent:
		compressed := r.Body
		b.source = gunzipper(sync.OnceValues(func() (*gzip.Reader, error) { return gzip.NewReader(compressed) }))
		r.ContentLength = -1
		r.Header.Del("Content-Encoding")
		r.Header.Del("Content-Length")
	default:
		return ErrEncoding
	}
	r.Body = b
	return nil
}

// body also scrubs the trailers, which the proxy reads after it has closed the body.
type body struct {
	scrubber
	io.Closer
	response *http.Response
}

func (b *body) Close() error {
	err := b.Closer.Close()
	if b.response.StatusCode != http.StatusSwitchingProtocols {
		scrubHeader(b.response.Trailer, b.swaps)
	}
	return err
}

type upgraded struct {
	io.ReadCloser
	halfCloser
}

type halfCloser interface {
	io.Writer
	CloseWrite() error
}

// gunzipper begins at the first read, so that the headers need not wait for the body.
type gunzipper func() (*gzip.Reader, error)

func (g gunzipper) Read(p []byte) (int, error) {
	reader, err := g()
	if err != nil {
		return 0, err
	}
	return reader.Read(p)
}
