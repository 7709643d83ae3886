// Package host is the bus: routing, handlers, the middleware contract and the worker.
//
// Most programs get a [Bus] from the root package, which opens the stores, loads
// the plugins and installs the default middleware. The subpackage plugin makes
// handlers of Wasm modules.
package host

// The rest of this file is a tour for those who work on the package.
//
// # The way of a message
//
// One loop runs every attempt, in a worker and inside Dispatch alike. Handlers and
// middleware store nothing. They only tell the loop what should follow: this message goes
// out, that step is next, retry after so long. The loop then commits it all at once.
//
//  1. [Bus.Dispatch] puts the message in an envelope. [Bus.admit] checks it and finds its
//     route. Every message comes in that way, whoever sends it.
//  2. A session makes a run for it, in [session.begin], and the session's [source] gives the
//     run its work. [routedDispatch.start] makes a routed message a send, for step 6 to
//     store. [inlineDispatch.start] goes on to step 4.
//  3. A worker, from [Bus.NewWorker], claims a stored message, and [processor.NewTask] wraps
//     it in a delivery. [delivery.Run] begins a run, whose work comes from [delivery.start].
//     [delivery.Finish] settles it.
//  4. [run.handle] makes an [Attempt], and passes it through the middleware to
//     [Attempt.callHandlers]. [Attempt.succeed] or [Attempt.fail] then adds what follows to
//     the run: the next step, a retry, or the parking and the hook.
//  5. [run.launchDeferred] sends or handles, in order, what the attempt left to go out.
//  6. [run.settle] runs the transitions, and [settle.Plan.Commit] stores the sends, the state
//     and the ack. If state that a handler read has changed, [session.finish] goes back to
//     step 4 with a new run.
//
// # Words
//
//   - An attempt is one try at handling one message.
//   - A run is a first message and all that then runs inline, up to one settle.
//   - A session is the runs for one Dispatch or one delivery. Each conflict adds a run.
//   - A source is what a session works for: a caller, a delivery or a replay.
//   - A job is a message that a run is about to handle.
//   - To settle is to commit all that a run did, and with it to remove (ack) the message
//     that was delivered.
//   - A [Transition] is the bus's own bookkeeping in a settle. An [Engine] is a feature
//     that is built from transitions, such as flows.
//   - To defer a message is to send it, or handle it, once the current attempt has ended.
//   - An owner is an engine that has stamped a message, and is told of each of its attempts.
//
// # Files
//
//	The bus      bus.go, transport.go, handler.go, worker.go, event.go, errors.go, cowlist.go
//	Ways in      dispatch.go, admit.go, check.go, stamp.go, decode.go, foreign.go
//	The loop     session.go, run.go, job.go, attempt.go, handle.go, send.go, policy.go
//	Its sources  caller.go, delivery.go, receive.go, refusal.go, replay.go, entrance.go
//	A handler    call.go, then.go, size.go, state.go, statevalue.go, nested.go, batch.go, record.go
//	Its failure  failure.go, errorlog.go, recording.go
//	Features     transition.go, transition_send.go, engine.go, ending.go, keys.go
//	Operators    browse.go, selection.go, selection_ids.go, parked.go, pause.go, unconfigured.go
//	Moving       move.go, export.go, import.go
//
// Under internal, topology knows where messages go, settle commits, and worker decides
// which delivery runs when.
