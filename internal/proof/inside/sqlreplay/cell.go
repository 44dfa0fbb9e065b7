package sqlreplay

import (
	"database/sql/driver"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"whet.example/whet/internal/proof/inside/replay"
)

// cell is one value of a reply.
type cell struct {
	value driver.Value
	// original is the recorded value that was varied. It serves where the variant does not fit, as 7 does not fit a bool.
	original driver.Value
	// untyped is set if the column's type is not known. The cell then becomes whatever its destination takes.
	untyped bool
	// number and seed decide the other forms of an untyped cell. All but a bool are in the order of number.
	number   int64
	seed     uint64
	nullable bool
}

// A column whose name ends in one of these words is taken to hold a number, even where it is scanned as text.
var numericWords = strings.Fields("id count sum total min max avg n num price amount cents quantity qty age version")

func madeUp(column string, seed uint64) cell {
	c := cell{untyped: true, number: replay.Number(seed), seed: seed, nullable: true}
	lastWord := strings.ToLower(column[strings.LastIndex(column, "_")+1:])
	if slices.Contains(numericWords, lastWord) {
		c.value = c.number
	} else {
		c.value = fmt.Sprintf("Text %05d-%03x", c.number, seed>>52)
	}
	return c
}

// vary returns a value like a recorded one. It leaves one in four as it is, since code may accept only a few values.
func vary(recorded driver.Value, seed uint64) cell {
	c := cell{value: recorded, original: recorded}
	if replay.Mix(seed, 0)%4 == 0 {
		return c
	}
	switch v := recorded.(type) {
	case int64:
		c.value = replay.Number(seed) - 1
	case float64:
		c.value = float64(replay.Number(seed)) / 4
	case bool:
		c.value = seed&1 == 0
	case string:
		c.value = replay.VaryText(v, seed)
	case []byte:
		c.value = []byte(replay.VaryText(string(v), seed))
	case time.Time:
		c.value = v.AddDate(0, 0, int(seed%800)-400)
	}
	return c
}

func (c cell) store(dest any, assign func(dest, src any) error) error {
	var err error
	for _, value := range c.forms(dest) {
		if err = assign(dest, private(value)); err == nil {
			break
		}
	}
	return err
}

// forms returns the values to try for a destination, best first.
func (c cell) forms(dest any) []driver.Value {
	if !c.untyped {
		if c.original == nil {
			return []driver.Value{c.value}
		}
		return []driver.Value{c.value, c.original}
	}
	t := reflect.TypeOf(dest)
	if t == nil || t.Kind() != reflect.Pointer {
		return []driver.Value{c.value}
	}
	t = t.Elem()
	takesNull := t.Kind() == reflect.Pointer || strings.HasPrefix(t.Name(), "Null")
	if c.nullable && takesNull && replay.Mix(c.seed, 1)%6 == 0 {
		return []driver.Value{nil, c.value, c.number}
	}
	number := strconv.FormatInt(c.number, 10)
	if t.Name() == "RawMessage" {
		return []driver.Value{[]byte(number)}
	}
	date := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(c.number) * 12 * time.Hour)
	// The later forms are for Scanners: of bytes, UUIDs, arrays, JSON objects and JSON lists.
	return []driver.Value{
		c.value, c.number, c.number % 128, c.number%2 == 0, date, []byte(number), replay.UUID(c.seed),
		[]byte("{" + number + "}"), []byte("{}"), []byte("[]"), "{}", nil,
	}
}
