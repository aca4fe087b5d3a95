// Package tasks runs delayed, periodic and retried work, in memory or in a
// database.
//
// A [Scheduler] joins an [Engine], which stores tasks, to the handlers given to
// [Register] and [Periodic]. After each failure a [retry.Policy] decides what
// follows, and the engine keeps the policy's state between attempts. [Memory]
// is the embedded engine; packages sqlite and postgres hold the durable ones.
//
// Each kind of task has its own limit, [WithConcurrency], so that none can keep
// another from running. After an outage, [Scheduler.ErrorGroups] says what failed
// and [Scheduler.RetryAll] runs it again. Tests use [Scheduler.RunDue] and
// [NewContext].
//
// # At least once
//
// A process can die after a handler has done its work and before the engine
// has heard so. The task then runs again. Make handlers safe to repeat, for
// example by passing [Key] or [ID] on as an idempotency key.
package tasks
