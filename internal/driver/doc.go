// Package driver is the one seam between a policy and the ways of running it.
// A driver makes attempts and waits; a [Call] decides everything else:
//
//	c := driver.Begin(driver.Of(policy), options) // lives on the stack
//	defer c.Abandon()                             // in case an attempt panics
//	for {
//		var err error
//		if actx, cancel, ok := c.Start(ctx); ok {
//			err = send(actx)
//			cancel() // or later, if the attempt outlives its function
//		}
//		if d := c.Finish(ctx, err, verdict); d.Outcome != attempt.Retrying {
//			return d.Err
//		}
//		c.Wait(ctx)
//	}
//
// [Call.Go] runs the same loop with no goroutine while it waits.
//
// A call can end on an attempt that was held. A driver that returns its last
// failed response must therefore keep it until Start allows another attempt.
package driver
