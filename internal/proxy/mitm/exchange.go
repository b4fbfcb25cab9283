package mitm

import (
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"slices"
	"strings"
)

// exchange stands between the proxy and the real server. All that holds a real value
// happens within RoundTrip.
type exchange struct {
	gateway   *Interceptor
	route     Route
	transport http.RoundTripper
}

var errEncoding = errors.New("its reply is in an encoding that cannot be searched for the secret")

func (e *exchange) RoundTrip(in *http.Request) (*http.Response, error) {
	var swaps []swap
	r := in.Clone(httptrace.WithClientTrace(in.Context(), &httptrace.ClientTrace{
		// This runs before the proxy's own hook, which passes the same header on.
		Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
			scrubHeader(http.Header(header), swaps)
			return nil
		},
	}))
	r.Trailer = in.Trailer
	for _, s := range e.gateway.secrets {
		if s.Covers(e.route.To) && s.inject(r.Header, &swaps) {
			if err := s.permit(r); err != nil {
				return nil, &refusal{in.Method + " " + e.route.To.String() + in.URL.EscapedPath(), err}
			}
			e.route.Used(s.Name)
		}
	}
	// A reply without a secret may still hold what an earlier request left on the server.
	swaps = slices.Concat(swaps, e.gateway.swaps)
	keepReadable(r.Header)
	response, err := e.transport.RoundTrip(r)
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
	if stream, ok := r.Body.(io.Writer); ok && r.StatusCode == http.StatusSwitchingProtocols {
		if r.Header.Get("Sec-Websocket-Extensions") != "" {
			return errEncoding
		}
		r.Body, b.framing = upgraded{b, stream}, &framing{parse: webSocketHeader}
		return nil
	}
	if kind, _, _ := strings.Cut(r.Header.Get("Content-Type"), "+"); kind == "application/grpc" {
		b.framing = &framing{parse: grpcHeader}
	}
	switch messages := r.Header.Get("Grpc-Encoding"); {
	case messages != "" && messages != "identity":
		return errEncoding
	case encoding == "", encoding == "identity", r.ContentLength == 0, r.Request.Method == http.MethodHead, r.StatusCode == http.StatusNotModified:
	case (encoding == "gzip" || encoding == "x-gzip") && r.StatusCode != http.StatusPartialContent:
		b.source, r.ContentLength = &gunzipper{source: r.Body}, -1
		r.Header.Del("Content-Encoding")
		r.Header.Del("Content-Length")
	default:
		return errEncoding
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
	io.Writer
}

// gunzipper begins at the first read, so that the headers need not wait for the body.
type gunzipper struct {
	source io.Reader
	reader *gzip.Reader
}

func (g *gunzipper) Read(p []byte) (n int, err error) {
	if g.reader == nil {
		if g.reader, err = gzip.NewReader(g.source); err != nil {
			return 0, err
		}
	}
	return g.reader.Read(p)
}
