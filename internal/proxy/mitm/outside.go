package mitm

import (
	"context"
	"net/http"

	"cordon/internal/credentials"
)

// NewClient returns the end of a chain, for the supervisor's own requests to an endpoint that the jail has no
// connection to. Of the route it needs To, Dial and Used. Its connections end with ctx.
func (ic *Interceptor) NewClient(ctx context.Context, route Route, secure bool) http.RoundTripper {
	// As many as git-lfs has transfers at a time.
	const idle = 8
	transport := ic.newTransport(route.To)
	transport.MaxIdleConnsPerHost = idle
	transport.DialContext = route.dialWithin(ctx)
	return &credentials.Transport{Secrets: ic.secrets, To: route.To, Plain: !secure, Next: transport, Lasting: transport, Used: route.Used}
}
