package postgres

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wasmbus/wasmbus/transport"
)

// A byteColumn is an argument of type bytea[]. A commit's messages and values travel in these.
type byteColumn = pgtype.FlatArray[[]byte]

// useColumnCodec has a connection encode a byteColumn's binary form in one allocation. pgx would
// grow its buffer element by element, and leave several times the column's size as garbage.
func useColumnCodec(_ context.Context, conn *pgx.Conn) error {
	types := conn.TypeMap()
	array, _ := types.TypeForOID(pgtype.ByteaArrayOID)
	types.RegisterType(&pgtype.Type{Name: array.Name, OID: array.OID, Codec: columnCodec{array.Codec}})
	return nil
}

type columnCodec struct{ pgtype.Codec }

func (c columnCodec) PlanEncode(m *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, ok := value.(byteColumn); ok && format == pgtype.BinaryFormatCode {
		return c
	}
	return c.Codec.PlanEncode(m, oid, format, value)
}

// Encode writes PostgreSQL's binary form of an array. A nil element is NULL.
func (columnCodec) Encode(value any, buf []byte) ([]byte, error) {
	const dimensions, mayHaveNulls, firstIndex, null = 1, 1, 1, 1<<32 - 1
	column := value.(byteColumn)
	head := [...]uint32{dimensions, mayHaveNulls, pgtype.ByteaOID, uint32(len(column)), firstIndex}
	size := 4 * (len(head) + len(column))
	for _, element := range column {
		size += len(element)
	}
	buf = slices.Grow(buf, size+size/4) // with room for the arguments that follow
	for _, field := range head {
		buf = binary.BigEndian.AppendUint32(buf, field)
	}
	for _, element := range column {
		if element == nil {
			buf = binary.BigEndian.AppendUint32(buf, null)
		} else {
			buf = append(binary.BigEndian.AppendUint32(buf, uint32(len(element))), element...)
		}
	}
	return buf, nil
}

// keyColumns holds keys, as one array for each of their parts.
type keyColumns struct{ scopes, names byteColumn }

func newKeyColumns(size int) keyColumns {
	return keyColumns{make(byteColumn, 0, size), make(byteColumn, 0, size)}
}

func (c *keyColumns) add(key transport.Key) {
	c.scopes, c.names = appendText(c.scopes, key.Scope), appendText(c.names, key.Name)
}

// appendText shares the bytes of the last element, if that is the same text.
func appendText(column byteColumn, text string) byteColumn {
	if n := len(column); n > 0 && string(column[n-1]) == text {
		return append(column, column[n-1])
	}
	return append(column, []byte(text))
}
