package sqlreplay

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"whet.example/whet/internal/formats/sqltext"
	"whet.example/whet/internal/proof/inside/replay"
	"whet.example/whet/internal/proof/inside/system"
)

// request is a statement with its arguments.
type request struct {
	*sqltext.Statement
	verb string // "query" or "exec"
	args []driver.NamedValue
	// argsText is the same for arguments that a database takes to be the same, such as int(7) and int64(7).
	argsText string
}

// newRequest fails if an argument's Value method does.
func newRequest(verb, text string, args []any) (*request, error) {
	r := &request{Statement: sqltext.Parse(text), verb: verb}
	var texts []string
	for i, arg := range args {
		name, prefix := "", ""
		if named, ok := arg.(sql.NamedArg); ok {
			name, prefix, arg = named.Name, named.Name+"=", named.Value
		}
		value, err := driver.DefaultParameterConverter.ConvertValue(arg)
		if _, isValuer := arg.(driver.Valuer); err != nil && isValuer {
			return nil, fmt.Errorf("sql: converting argument $%d type: %w", i+1, err)
		}
		if err != nil {
			value = arg // Some drivers take slices, maps and structs.
		}
		r.args = append(r.args, driver.NamedValue{Name: name, Ordinal: i + 1, Value: value})
		texts = append(texts, prefix+replay.Clip(format(value, 0)))
	}
	r.argsText = strings.Join(texts, ", ")
	return r, nil
}

// format writes a value without any address, since addresses differ between processes.
func format(value any, depth int) string {
	const maxDepth = 6
	switch v := value.(type) {
	case nil:
		return "NULL"
	case string:
		return strconv.Quote(v)
	case []byte:
		if v == nil {
			return "NULL"
		}
		return strconv.Quote(string(v))
	case time.Time:
		return v.Format(time.RFC3339Nano)
	}
	if depth > maxDepth {
		return "..."
	}
	inner := func(v reflect.Value) string {
		if v.CanInterface() {
			return format(v.Interface(), depth+1)
		}
		return format(v, depth+1)
	}
	v, private := value.(reflect.Value)
	if !private {
		v = reflect.ValueOf(value)
	}
	var parts []string
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if v.IsNil() {
			return "NULL"
		}
		return inner(v.Elem())
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			parts = append(parts, inner(v.Index(i)))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			parts = append(parts, inner(v.Field(i)))
		}
	case reflect.Map:
		for _, key := range v.MapKeys() {
			parts = append(parts, inner(key)+": "+inner(v.MapIndex(key)))
		}
		slices.Sort(parts)
	case reflect.Func, reflect.Chan, reflect.UnsafePointer:
		return v.Type().String()
	default:
		return fmt.Sprint(v)
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// changes also holds for a SELECT that is sent with Exec, since it can only be meant for its effect.
func (r *request) changes() bool { return r.Changes || r.verb == "exec" }

// name leaves out the arguments.
func (r *request) name() string { return r.verb + " " + r.quoted() }

func (r *request) quoted() string { return strconv.Quote(replay.Clip(r.Text)) }

func (r *request) note(invented bool) {
	text := r.name()
	if len(r.args) > 0 {
		text += " with " + replay.Clip(r.argsText)
	}
	system.Note(system.Request{Text: text, Changes: r.changes(), Invented: invented})
}

// The keys of what is kept: the reply to these very arguments, the first reply to the statement that had rows, and
// the same without its values.
func (r *request) exactKey() replay.Key {
	return replay.Key{Group: r.name(), Request: r.argsText}
}
func (r *request) sampleKey() replay.Key { return replay.Key{Group: "sample " + r.name()} }
func (r *request) shapeKey() replay.Key  { return replay.Key{Group: "shape " + r.name()} }

// values returns what an operand stands for: one value, or the elements of an array.
func (r *request) values(operand sqltext.Operand) []driver.Value {
	value := operand.Literal
	for _, arg := range r.args {
		if arg.Ordinal == operand.Position || arg.Name != "" && arg.Name == operand.Name {
			value = arg.Value
		}
	}
	if value == nil {
		return nil
	}
	if driver.IsValue(value) {
		return []driver.Value{value}
	}
	var values []driver.Value
	if list := reflect.ValueOf(value); list.Kind() == reflect.Slice {
		for i := range list.Len() {
			if v, err := driver.DefaultParameterConverter.ConvertValue(list.Index(i).Interface()); err == nil {
				values = append(values, v)
			}
		}
	}
	return values
}
