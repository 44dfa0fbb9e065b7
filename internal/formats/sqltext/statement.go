package sqltext

import (
	"slices"
	"strconv"
	"strings"
)

// Statement is what could be read from an SQL statement.
type Statement struct {
	Text string // without comments, and with standard spacing
	// Changes is false only for a plain read.
	Changes bool
	Inserts bool
	// Columns are the names of the result's columns, in lower case. They are nil if a * hides them.
	Columns []string
	// OneRow is set if the result has exactly one row, as that of a count has.
	OneRow bool
	// Limit is the most rows that the result can have.
	Limit Operand
	// Equal has, for each column that a condition fixes, the values that it may have.
	Equal      map[string][]Operand
	OrderBy    string // the first column that the rows are sorted by
	Descending bool
}

// Operand is an argument of the statement, or else a literal. The zero Operand is neither.
type Operand struct {
	Position int // of the argument, from 1
	Name     string
	Literal  any // an int64, a string or a bool
}

var (
	readVerbs = set("select with show explain describe values table")
	// Any of these words makes a SELECT write or lock.
	changingWords = set(`insert update delete merge into share lock analyze ; nextval setval set_config pg_notify
		get_lock release_lock`)
	aggregates = set("count sum min max avg exists")
	// A SELECT without a table is often sent only for the effect of a function. These have none.
	pureCalls  = set("select exists not in as cast coalesce count now version last_insert_id last_insert_rowid")
	afterItems = set("from where union order limit into")
)

// Parse accepts any text. What it cannot read it leaves unset, and it takes an unknown statement to change something.
func Parse(text string) *Statement {
	tokens := split(text)
	s := &Statement{Text: join(tokens), Changes: changes(tokens), Equal: map[string][]Operand{}}
	s.Inserts = find(tokens, "insert") >= 0
	s.readColumns(tokens)
	operands := readOperands(tokens)
	if find(tokens, "or") < 0 && find(tokens, "union") < 0 {
		s.readConditions(tokens, operands)
	}
	// In MySQL's "LIMIT 10, 5" the first number is the offset.
	if i := find(tokens, "limit"); i >= 0 && at(tokens, i+2) == "," {
		s.Limit = operands[i+3]
	} else if i >= 0 {
		s.Limit = operands[i+1]
	}
	if i := find(tokens, "order"); i >= 0 {
		column := i + 2
		for at(tokens, column+1) == "." {
			column += 2
		}
		if column < len(tokens) {
			s.OrderBy = strings.ToLower(tokens[column].name())
			s.Descending = at(tokens, column+1) == "desc"
		}
	}
	return s
}

// find returns the index of a keyword outside all parentheses, or -1.
func find(tokens []token, keyword string) int {
	return slices.IndexFunc(tokens, func(t token) bool { return t.depth == 0 && t.lower == keyword })
}

func at(tokens []token, i int) string {
	if i < 0 || i >= len(tokens) {
		return ""
	}
	return tokens[i].lower
}

func changes(tokens []token) bool {
	first := slices.IndexFunc(tokens, func(t token) bool { return t.text != "(" })
	if !readVerbs[at(tokens, first)] {
		return true
	}
	hasTable := slices.ContainsFunc(tokens, func(t token) bool { return t.lower == "from" })
	for i, t := range tokens {
		if changingWords[t.lower] || strings.HasPrefix(t.lower, "pg_") && strings.Contains(t.lower, "advisory") {
			return true
		}
		if !hasTable && t.name() != "" && at(tokens, i+1) == "(" && !pureCalls[t.lower] {
			return true
		}
	}
	return false
}

func (s *Statement) readColumns(tokens []token) {
	start := find(tokens, "returning")
	if start < 0 {
		start = find(tokens, "select")
	}
	if start < 0 {
		return
	}
	items := [][]token{nil}
	for _, t := range tokens[start+1:] {
		if t.depth == 0 && afterItems[t.lower] {
			break
		}
		if t.depth == 0 && t.text == "," {
			items = append(items, nil)
			continue
		}
		items[len(items)-1] = append(items[len(items)-1], t)
	}
	aggregated := aggregates[at(items[0], 0)] && at(items[0], 1) == "(" ||
		at(items[0], 0) == "coalesce" && aggregates[at(items[0], 2)]
	grouped := find(tokens, "group") >= 0 || find(tokens, "over") >= 0
	hasTable := find(tokens, "from") >= 0 || find(tokens, "update") >= 0
	s.OneRow = aggregated && !grouped || !hasTable && find(tokens, "conflict") < 0

	for _, item := range items {
		if len(item) == 0 || item[len(item)-1].text == "*" {
			s.Columns = nil
			return
		}
		// The last word is the column or its alias. A call is named after its function.
		name := item[len(item)-1].name()
		if name == "" {
			name = item[0].name()
		}
		s.Columns = append(s.Columns, strings.ToLower(name))
	}
}

// readOperands returns the placeholders and literals by the index of their tokens.
func readOperands(tokens []token) map[int]Operand {
	operands := map[int]Operand{}
	position := 0
	for i, t := range tokens {
		switch c := t.text[0]; {
		case t.text == "?":
			position++
			operands[i] = Operand{Position: position}
		case strings.IndexByte("$:@?", c) >= 0 && t.text != "::":
			if n, err := strconv.Atoi(strings.TrimPrefix(t.text[1:], "p")); err == nil {
				operands[i] = Operand{Position: n}
			} else {
				operands[i] = Operand{Name: t.text[1:]}
			}
		case c == '\'':
			quoted := strings.TrimSuffix(t.text[1:], "'")
			operands[i] = Operand{Literal: strings.ReplaceAll(quoted, "''", "'")}
		case t.lower == "true" || t.lower == "false":
			operands[i] = Operand{Literal: t.lower == "true"}
		default:
			if n, err := strconv.ParseInt(t.text, 10, 64); err == nil {
				operands[i] = Operand{Literal: n}
			}
		}
	}
	return operands
}

// readConditions finds "column = value", "column IN (values)" and "column = ANY(array)" after WHERE.
func (s *Statement) readConditions(tokens []token, operands map[int]Operand) {
	where := find(tokens, "where")
	if where < 0 {
		return
	}
	for i := where + 1; i+2 < len(tokens); i++ {
		if at(tokens, i) == "select" || at(tokens, i) == "or" || at(tokens, i) == "not" && at(tokens, i+1) != "null" {
			return // What follows may be about another table, or need not hold.
		}
		column := strings.ToLower(tokens[i].name())
		first := i + 2
		switch {
		case column == "":
			continue
		case at(tokens, i+1) == "in":
			first++
		case at(tokens, i+1) != "=":
			continue
		case at(tokens, i+2) == "any":
			first += 2
		}
		for j := first; operands[j] != (Operand{}); j += 2 {
			s.Equal[column] = append(s.Equal[column], operands[j])
			if at(tokens, j+1) != "," {
				break
			}
		}
	}
}
