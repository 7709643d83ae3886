package transporttest

import (
	"time"

	"github.com/wasmbus/wasmbus/transport"
)

var leaseChecks = []check{
	{"a leased message is hidden", always, leasedIsHidden},
	{"expiries are counted and give-backs are not", always, expiriesAreCounted},
	{"a closed client's messages come back", always, closedClientLosesNothing},
	{"a settled message does not come back", always, settledStaysGone},
	{"renewing keeps a lease", always, renewingKeepsLease},
	{"a renewal sets the time left", isAtomic, renewalSetsTimeLeft},
	{"a give-back keeps its place", isAtomic, giveBackKeepsPlace},
	{"a stale lease is refused", isAtomic, staleLeaseIsRefused},
	{"a repeated settle is refused", isAtomic, repeatedSettleIsRefused},
	{"a repeated settle loses nothing", always, repeatedSettleLosesNothing},
}

func (e *env) renew(d time.Duration, deliveries ...transport.Delivery) []error {
	e.t.Helper()
	var leases []transport.Lease
	for _, delivery := range deliveries {
		leases = append(leases, delivery.Lease)
	}
	errs := e.store.Renew(e.t.Context(), leases, d)
	e.Len(errs, len(leases))
	return errs
}

func leasedIsHidden(e *env) {
	e.send("a", "b")
	e.receive(2)
	e.nothingDue()
	e.otherClient().nothingDue()
}

func expiriesAreCounted(e *env) {
	e.lease = e.short
	e.send("m")
	start := e.now()
	first := e.receive(1)[0]
	second := e.await(1)[0]
	e.GreaterOrEqual(e.since(start), e.lease-slack, "the lease ended early")
	e.Equal("m", string(second.Data))
	e.Equal(1, second.Expiries)
	e.NotEqual(first.Lease, second.Lease)
	if e.features.Atomic {
		e.Equal(first.Lease.Key, second.Lease.Key)
	}

	e.commit(giveBack(second))
	e.Equal(1, e.receive(1)[0].Expiries, "a give-back neither counts nor clears the count")
	e.Equal(2, e.await(1)[0].Expiries)
}

func closedClientLosesNothing(e *env) {
	e.lease = e.short
	e.send("held", "waiting")
	e.receive(1)
	e.NoError(e.close())

	other, seen := e.otherClient(), map[string]bool{}
	for len(seen) < 2 {
		d := other.await(1)[0]
		other.commit(ack(d))
		seen[string(d.Data)] = true
	}
	e.Equal(map[string]bool{"held": true, "waiting": true}, seen)
}

func settledStaysGone(e *env) {
	e.lease = e.short
	e.send("m")
	e.commit(ack(e.receive(1)[0]))
	e.pass(e.lease * 3 / 2)
	e.nothingDue()
	e.holds(0, 0, 0)
}

func renewingKeepsLease(e *env) {
	e.lease = 2 * e.short
	rival := e.otherClient()
	e.send("m")
	renewed := e.now()
	d := e.receive(1)[0]
	for start := e.now(); e.since(start) < 2*e.lease; {
		e.pass(e.lease / 8)
		stolen := rival.claim(transport.Claim{Max: 1}).Deliveries
		asked := e.now()
		err := e.renew(e.lease, d)[0]
		if e.since(renewed) >= e.lease-slack {
			e.t.Skip("the machine stalled for longer than the lease")
		}
		e.Empty(stolen)
		e.NoError(err)
		renewed = asked
	}
	e.commit(ack(d))
	e.holds(0, 0, 0)
}

func renewalSetsTimeLeft(e *env) {
	e.send("kept", "settled", "lapsed")
	got := e.receive(3)
	e.commit(ack(got[1]))
	errs := e.renew(e.short, got[1], got[2])
	e.ErrorIs(errs[0], transport.ErrLeaseLost)
	e.NoError(errs[1])

	e.pass(e.short + slack)
	e.holds(1, 0, 1)
	e.Equal([]string{"lapsed"}, bodies(e.receive(1)))
}

func giveBackKeepsPlace(e *env) {
	e.send("a", "b", "c")
	got := e.receive(2)
	e.pass(slack)
	e.send("d")
	e.commit(giveBack(got[1]), giveBack(got[0]))
	e.holds(4, 0, 0)
	e.ErrorIs(e.try(ack(got[0]))[0].Err, transport.ErrLeaseLost)
	e.ErrorIs(e.renew(long, got[0])[0], transport.ErrLeaseLost)

	again := e.receive(4)
	e.Equal([]string{"a", "b", "c", "d"}, bodies(again))
	e.Zero(again[0].Expiries)
	e.NotEqual(got[0].Lease.Token, again[0].Lease.Token)
	e.ErrorIs(e.try(giveBack(got[0]))[0].Err, transport.ErrLeaseLost)
}

func staleLeaseIsRefused(e *env) {
	rival, effects := e.otherClient(), e.on(freshName())
	e.lease = e.short
	e.send("m")
	stale := e.receive(1)[0]
	fresh := rival.await(1)[0]

	e.ErrorIs(e.renew(long, stale)[0], transport.ErrLeaseLost)
	late := ack(stale)
	late.Send = effects.messages("stale")
	results := e.try(late, transport.Settle{Send: effects.messages("neighbour")}, giveBack(stale))
	e.ErrorIs(results[0].Err, transport.ErrLeaseLost)
	e.NoError(results[1].Err)
	e.ErrorIs(results[2].Err, transport.ErrLeaseLost)
	e.holds(0, 0, 1)

	rival.commit(ack(fresh))
	e.holds(0, 0, 0)
	e.Equal([]string{"neighbour"}, bodies(effects.receive(1)))
	effects.nothingDue()
}

func repeatedSettleIsRefused(e *env) {
	effects := e.on(freshName())
	e.send("m")
	s := ack(e.receive(1)[0])
	s.Send = effects.messages("effect")

	results := e.try(s, s)
	e.NoError(results[0].Err)
	e.ErrorIs(results[1].Err, transport.ErrLeaseLost)
	e.ErrorIs(e.try(s)[0].Err, transport.ErrLeaseLost)
	effects.holds(1, 0, 0)
}

func repeatedSettleLosesNothing(e *env) {
	e.send("first")
	s := ack(e.receive(1)[0])
	e.commit(s)
	e.send("second")
	second := e.receive(1)[0]

	e.try(s)
	e.commit(giveBack(second))
	e.Equal([]string{"second"}, bodies(e.receive(1)))
}
