package wire

// MessageKeys are the keys that a sender writes.
var MessageKeys = []string{
	"type", "body", "id", "correlation", "headers", "bus", "transports", "delay",
	"chain", "on_failure", "as", "unique",
}

// HostKeys are the keys that only a host writes. The version comes first.
var HostKeys = []string{
	"v", "cause", "sent_at", "nonce", "attempt", "handled", "errors", "snoozed", "step", "done",
	"resume", "results", "failed", "inline", "via", "origin", "parked_at", "hook_fired", "replays", "raw",
}

// HostWritten is the reason given to a sender who sets one of HostKeys.
const HostWritten = "the host writes this key, so a sender cannot; leave it out"
