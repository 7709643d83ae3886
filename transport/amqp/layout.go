package amqp

import (
	"errors"
	"fmt"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	format = "1"
	// maxNameLen leaves room for the prefixes within AMQP's 255 bytes.
	maxNameLen = 200
)

var queueArguments = amqp.Table{
	"x-queue-type": "quorum",
	// The default of 20 drops messages. With no limit at all, some versions requeue
	// at the back, and the delay queues rely on their order.
	"x-delivery-limit": int32(math.MaxInt32),
	// The default closes the channel of a handler that takes 30 minutes.
	"x-consumer-timeout": (7 * 24 * time.Hour).Milliseconds(),
	// With a length limit from a policy, the default drops the oldest message.
	"x-overflow": "reject-publish",
}

func declare(ch *amqp.Channel, name string) error {
	if _, err := ch.QueueDeclare(name, true, false, false, false, queueArguments); err != nil {
		return fmt.Errorf("declaring the queue %q: %w", name, err)
	}
	return nil
}

// checkFormat declares an exchange that routes nothing, with the format in the one
// argument that the broker compares. A declaration with another format is refused.
func (c *conn) checkFormat(prefix string) error {
	ch, err := c.Channel()
	if err != nil {
		return err
	}
	name := prefix + "-format"
	err = ch.ExchangeDeclare(name, amqp.ExchangeFanout, true, false, true, false, amqp.Table{"alternate-exchange": name + "-" + format})
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.PreconditionFailed {
		return fmt.Errorf("the queues have a format other than %s; upgrade wasmbus: %w", format, err)
	} else if err != nil {
		return fmt.Errorf("declaring the exchange %q: %w", name, err)
	}
	return ch.Close()
}
