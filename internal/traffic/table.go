package traffic

import (
	"bufio"
	"encoding/binary"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"whet.example/whet/internal/base/fault"
)

// Table is the values of a CSV file, by the names in its first row. It takes about as much memory
// as the file: rows are packed into blocks, and each cell is its length and then its text.
type Table struct {
	Columns []string

	rows      int
	blocks    [][]byte
	firstRows []int32     // the number of each block's first row
	unfit     map[int]int // by column, the first row that cannot stand in a header
	secret    []int       // the columns whose values are masked
}

// blockSize is small, since a cell is found by walking its block from the start.
const blockSize = 512

// Rows returns the number of rows of values. A nil Table has none.
func (t *Table) Rows() int {
	if t == nil {
		return 0
	}
	return t.rows
}

// columnNamed returns the number of a column, or -1. Case counts only between names that are otherwise equal.
func (t *Table) columnNamed(name string) int {
	if column := slices.Index(t.Columns, name); column >= 0 {
		return column
	}
	return slices.IndexFunc(t.Columns, func(other string) bool { return strings.EqualFold(other, name) })
}

// Cell returns one value. Rows count from 0, and do not include the names.
func (t *Table) Cell(row, column int) []byte {
	n, starts := slices.BinarySearch(t.firstRows, int32(row))
	if !starts {
		n--
	}
	block := t.blocks[n]
	for skip := (row-int(t.firstRows[n]))*len(t.Columns) + column; ; skip-- {
		length, size := binary.Uvarint(block)
		if skip == 0 {
			return block[size : size+int(length)]
		}
		block = block[size+int(length):]
	}
}

// firstUnfitForHeader returns the first row whose value in a column HTTP does not allow in a header, or -1.
func (t *Table) firstUnfitForHeader(column int) int {
	if row, found := t.unfit[column]; found {
		return row
	}
	return -1
}

func (t *Table) add(row []string) {
	size := 0
	for column, cell := range row {
		size += len(cell) + 1 + len(cell)/128 // no less than its length takes
		if !httpguts.ValidHeaderFieldValue(cell) && t.firstUnfitForHeader(column) < 0 {
			t.unfit[column] = t.rows
		}
	}
	last := len(t.blocks) - 1
	if last < 0 || len(t.blocks[last])+size > cap(t.blocks[last]) {
		// A block holds a whole number of rows like this one, so that little of it stays empty.
		t.blocks = append(t.blocks, slices.Grow([]byte(nil), size*(1+blockSize/size)))
		t.firstRows = append(t.firstRows, int32(t.rows))
		if last >= 0 && len(t.blocks[last]) < cap(t.blocks[last])*7/8 {
			t.blocks[last] = slices.Clone(t.blocks[last])
		}
		last++
	}
	for _, cell := range row {
		t.blocks[last] = append(binary.AppendUvarint(t.blocks[last], uint64(len(cell))), cell...)
	}
	t.rows++
}

// ReadTable reads a file whose cells are separated by commas, semicolons, tabs or bars.
func ReadTable(path string) (table *Table, err error) {
	err = streamText(path, func(text *bufio.Reader) error {
		if table, err = parseTable(text); err != nil {
			return fault.New("%s: %v", path, err).Try("name the columns in its first row, and give every later row as many cells")
		}
		return nil
	})
	return table, err
}

func parseTable(text *bufio.Reader) (*Table, error) {
	head, _ := text.Peek(text.Size()) // an error comes again when the rows are read
	first, _, _ := strings.Cut(strings.TrimLeft(string(head), " \n"), "\n")
	separator := slices.MaxFunc([]string{",", ";", "\t", "|"}, func(a, b string) int { return strings.Count(first, a) - strings.Count(first, b) })
	reader := csv.NewReader(text)
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace, reader.ReuseRecord = rune(separator[0]), -1, separator != "\t", true
	if first == "sep="+separator { // Excel's hint
		_, _ = reader.Read()
	}
	table := &Table{unfit: map[int]int{}}
	for {
		row, err := reader.Read()
		switch {
		case errors.Is(err, io.EOF) && table.rows > 0:
			return table, nil
		case errors.Is(err, io.EOF):
			return nil, errors.New("it has no rows of values")
		case err != nil:
			return nil, err
		case isBlank(row):
		case table.Columns == nil:
			for _, name := range row {
				table.Columns = append(table.Columns, strings.TrimSpace(name))
			}
		case len(row) < len(table.Columns) || !isBlank(row[len(table.Columns):]):
			line, _ := reader.FieldPos(0)
			return nil, &csv.ParseError{StartLine: line, Line: line, Err: csv.ErrFieldCount}
		default:
			table.add(row[:len(table.Columns)])
		}
	}
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}
