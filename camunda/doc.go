// Package camunda is an external-task worker for Camunda 7 and Operaton, in which a [retry.Policy] decides
// what follows a failure, and the engine does the waiting.
//
// What a [Handler] returns decides what becomes of its task:
//
//	return camunda.Variables{"receipt": id}, nil                // completed
//	return nil, camunda.BusinessError("DECLINED", "no funds")   // a BPMN error
//	return nil, retry.Permanent(err)                            // an incident at once
//	return nil, err                                             // retried by the policy, then an incident
//
// Delivery is at least once: a worker can die between doing the work and reporting it. [Task.ID] is the
// same for every attempt, so it makes a good idempotency key.
//
// [Worker.Status] answers a readiness probe, [Worker.Client] sends messages and signals from a handler, and
// [Worker.Try] shows a test what an attempt would lead to, with no engine.
package camunda
