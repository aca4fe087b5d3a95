// Package feign retries HTTP requests, and never sends one twice unless that
// is safe. [Transport] does it for any [http.Client]. [New] builds a whole
// client from a struct of tagged functions.
//
// # What is retried
//
// A policy sees a failed response as a [*StatusError]. A policy that names no
// errors retries [Transient] failures. One that names errors, such as
// StatusIn(409).Or(Transient()), retries what it names. A Retry-After header,
// or another in which a server asks for a wait, is a floor on the wait. Retries
// to an origin that is down are held; see [Transport.DisableProtection].
//
// # What is safe to send again
//
// That is a separate question, which no rule overrides. A request is sent
// again only if its body can be sent whole, and one of these holds:
//
//   - its method is idempotent, such as GET, PUT, DELETE or QUERY;
//   - it has a non-empty Idempotency-Key or X-Idempotency-Key header;
//   - its context comes from [AllowResend];
//   - the server answered 401 or 429;
//   - there is proof that no server took it, on any hop.
//
// Where only this stops a retry, the error holds [ErrUnsafeToResend]. If the
// request may have been applied, the error is also marked with
// [retry.Permanent], so that no outer policy sends it again either.
package feign
