package sqlite

import "fmt"

// These scan the columns of a claim, sparing each message database/sql's reflection
// and its second copy of the data.
type (
	integer int64
	// The driver allocates each blob that it returns, so we can keep it.
	blob []byte
)

func (i *integer) Scan(src any) error { return scanAs((*int64)(i), src) }
func (b *blob) Scan(src any) error    { return scanAs((*[]byte)(b), src) }

func scanAs[T any](dest *T, src any) error {
	value, ok := src.(T)
	if !ok {
		return fmt.Errorf("found %T where %T belongs", src, value)
	}
	*dest = value
	return nil
}
