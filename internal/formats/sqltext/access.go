package sqltext

import (
	"slices"
	"strings"
)

// Access is how a statement finds its rows.
type Access struct {
	Verb   string   // in lower case: select, insert, update, delete, commit ...
	Tables []string // in order of appearance, subqueries included
	// Columns are those that it filters, joins, groups or sorts on, in order of appearance.
	Columns    []Column
	Limited    bool // it has a LIMIT or a FETCH
	Skips      bool // it has an OFFSET
	Aggregates bool // it counts or sums rows
	TakesArray bool // one argument holds many items, as in "= ANY(?)"
}

// Column is one use of a column.
type Column struct {
	Table string // "" if the statement has several tables and does not say which
	Name  string
	Use   Use
	// Function is the one that is applied to the column before it is compared, if any.
	Function string
}

// Use is what a statement does with a column.
type Use int

// The uses of a column.
const (
	Equal   Use = iota // compared by =, IN or IS
	Range              // compared by <, >, BETWEEN and the like
	Pattern            // matched by LIKE
	Join               // compared with another column
	Group
	Sort
)

var (
	usesByOperator = map[string]Use{
		"=": Equal, "in": Equal, "is": Equal, "@>": Equal, "&&": Equal, "@@": Equal, "->>": Equal, "->": Equal,
		"<": Range, ">": Range, "<=": Range, ">=": Range, "<>": Range, "!=": Range, "between": Range,
		"like": Pattern, "ilike": Pattern, "glob": Pattern, "regexp": Pattern, "~": Pattern,
	}
	clauseWords = set("select from join into update copy set where on using group order having limit offset fetch returning values for")
	// These words are never the name of a table, an alias or a column.
	reservedWords = set(`and or not null in is like ilike between exists any all as by asc desc nulls first last case when then
		else end left right inner outer full cross natural lateral only union except intersect with distinct escape collate
		interval current_timestamp current_date conflict do nothing duplicate key default stdin window`)
	arrayFunctions = set("any unnest json_each jsonb_to_recordset json_to_recordset jsonb_array_elements")
	writeVerbs     = set("insert update delete merge replace")
)

// Describe reads a statement that Normalize has returned. What it cannot read it leaves out.
func Describe(text string) Access {
	d := describer{tokens: split(text), aliases: map[string]string{}}
	d.readVerb()
	// A subquery has clauses of its own, and the outer clause goes on after it.
	scopes := []scope{{}}
	for i := 0; i < len(d.tokens); i++ {
		word, current := d.tokens[i].lower, &scopes[len(scopes)-1]
		switch {
		case word == "(":
			inner := scope{clause: current.clause, tables: current.tables}
			if at(d.tokens, i+1) == "select" || current.clause == "into" || current.clause == "copy" {
				inner = scope{}
			}
			scopes = append(scopes, inner)
		case word == ")" && len(scopes) > 1:
			scopes = scopes[:len(scopes)-1]
		case word == "from" && d.tokens[i].depth > 0 && at(d.tokens, i-2) == "(" && at(d.tokens, i-1) != "select":
			// This is a part of a call, such as extract(year FROM day).
		case clauseWords[word] && at(d.tokens, i-1) != "for":
			current.clause = word
			d.Limited = d.Limited || word == "limit" || word == "fetch"
			d.Skips = d.Skips || word == "offset" || word == "limit" && at(d.tokens, i+2) == ","
		case at(d.tokens, i+1) == "(" && current.clause != "into" && current.clause != "copy":
			d.Aggregates = d.Aggregates || aggregates[word] && word != "exists"
			d.TakesArray = d.TakesArray || arrayFunctions[word] && at(d.tokens, i+2) == "?"
		case d.isName(i):
			i = d.readName(i, current)
		}
	}
	for i, c := range d.Columns {
		if table, ok := d.aliases[strings.ToLower(c.Table)]; ok {
			d.Columns[i].Table = table
		}
	}
	return d.Access
}

// Writes reports whether the statement changes rows.
func (a Access) Writes() bool { return writeVerbs[a.Verb] }

type describer struct {
	Access
	tokens  []token
	aliases map[string]string // the tables, by their aliases in lower case
}

// scope is the state of one query or subquery.
type scope struct {
	clause string
	tables []string
}

// readVerb looks past the tables that WITH defines.
func (d *describer) readVerb() {
	d.Verb = at(d.tokens, 0)
	if d.Verb != "with" && d.Verb != "(" {
		return
	}
	d.Verb = "select"
	if i := slices.IndexFunc(d.tokens, func(t token) bool { return t.depth == 0 && (writeVerbs[t.lower] || t.lower == "select") }); i >= 0 {
		d.Verb = d.tokens[i].lower
	}
}

func (d *describer) isName(i int) bool {
	word := at(d.tokens, i)
	return word != "" && d.tokens[i].name() != "" && !reservedWords[word] && !clauseWords[word] && at(d.tokens, i-1) != "::"
}

// readName reads a name with its qualifiers, and returns the index of its last token.
func (d *describer) readName(first int, s *scope) int {
	last := first
	for at(d.tokens, last+1) == "." && last+2 < len(d.tokens) {
		last += 2
	}
	switch before := at(d.tokens, first-1); s.clause {
	case "from", "join", "into", "update", "copy":
		if before == s.clause || before == "," {
			return d.readTable(last, s)
		}
	case "where", "on":
		d.readCondition(first, last, s)
	case "using":
		d.add(first, last, s, Join, "")
	case "group":
		d.add(first, last, s, Group, "")
	case "order":
		d.add(first, last, s, Sort, "")
	}
	return last
}

// readTable notes a table and its alias, and returns the index of the last token of the two.
func (d *describer) readTable(last int, s *scope) int {
	table := d.tokens[last].name()
	if table == "" || at(d.tokens, last+1) == "=" { // MySQL's ON DUPLICATE KEY UPDATE is followed by columns.
		return last
	}
	s.tables = append(slices.Clone(s.tables), table)
	if !slices.Contains(d.Tables, table) {
		d.Tables = append(d.Tables, table)
	}
	alias := last + 1
	if at(d.tokens, alias) == "as" {
		alias++
	}
	if !d.isName(alias) {
		return last
	}
	d.aliases[strings.ToLower(d.tokens[alias].name())] = table
	return alias
}

func (d *describer) readCondition(first, last int, s *scope) {
	before, after, function := first-1, last+1, ""
	if at(d.tokens, after) == "::" {
		after += 2
	}
	if at(d.tokens, before) == "(" && d.isName(before-1) {
		function = at(d.tokens, before-1)
		for after < len(d.tokens) && d.tokens[after].depth >= d.tokens[first].depth {
			after++
		}
		before, after = before-2, after+1
	}
	if at(d.tokens, after) == "not" {
		after++
	}
	other := after + 1
	use, compared := usesByOperator[at(d.tokens, after)]
	if !compared {
		other = before - 1
		use, compared = usesByOperator[at(d.tokens, before)]
	}
	if !compared {
		return
	}
	if use == Equal && d.isName(other) && at(d.tokens, other+1) != "(" {
		use = Join
	}
	d.add(first, last, s, use, function)
}

func (d *describer) add(first, last int, s *scope, use Use, function string) {
	c := Column{Name: d.tokens[last].name(), Use: use, Function: function}
	if last > first {
		c.Table = d.tokens[last-2].name()
	} else if len(s.tables) == 1 {
		c.Table = s.tables[0]
	}
	if c.Name != "" && !slices.Contains(d.Columns, c) {
		d.Columns = append(d.Columns, c)
	}
}
