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
	// SortsByExpression is set if it sorts by something other than a plain column, such as a rank.
	SortsByExpression bool
}

// Column is one use of a column.
type Column struct {
	Table string // "" if the statement has several tables and does not say which
	Name  string
	Use   Use
	// Expression is what is compared, if that is not the plain column, as in "lower(email)" or "data ->> ?".
	Expression string
	// InOr is set if its condition is one side of an OR.
	InOr bool
}

// Use is what a statement does with a column.
type Use int

// The uses of a column.
const (
	Equal    Use = iota // compared by =, IN or IS
	Range               // compared by <, >, BETWEEN and the like
	Pattern             // matched by LIKE or a regular expression
	FullText            // matched by @@
	Contains            // an array or a JSON document that is searched for a part
	Negated             // compared by <>, NOT IN, NOT LIKE and the like
	Join                // compared with another column
	Group
	Sort
)

var (
	usesByOperator = map[string]Use{
		"=": Equal, "in": Equal, "is": Equal, "<>": Negated, "!=": Negated,
		"<": Range, ">": Range, "<=": Range, ">=": Range, "between": Range,
		"like": Pattern, "ilike": Pattern, "glob": Pattern, "regexp": Pattern, "rlike": Pattern, "similar": Pattern, "~": Pattern,
		"@@": FullText, "@>": Contains, "<@": Contains, "&&": Contains,
		"?": Contains, // directly after a column, this is PostgreSQL's test for a key
	}
	// Each of these is followed by one token, and makes another value of what stands before it.
	suffixOperators = set(":: -> ->> #> #>>")
	afterSortColumn = set(", ) asc desc nulls collate limit offset fetch for rows range")
	clauseWords     = set("select from join into update copy set where on using group order having limit offset fetch returning values for")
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
			inner := scope{clause: current.clause, tables: current.tables, isNested: true}
			if at(d.tokens, i+1) == "select" || current.clause == "into" || current.clause == "copy" {
				inner = scope{}
			}
			scopes = append(scopes, inner)
		case word == ")" && len(scopes) > 1:
			scopes = scopes[:len(scopes)-1]
		case word == "from" && d.tokens[i].depth > 0 && at(d.tokens, i-2) == "(" && at(d.tokens, i-1) != "select":
			// This is a part of a call, such as extract(year FROM day).
		case clauseWords[word] && at(d.tokens, i-1) != "for":
			current.clause, current.isNested = word, false
			d.Limited = d.Limited || word == "limit" || word == "fetch"
			d.Skips = d.Skips || word == "offset" || word == "limit" && at(d.tokens, i+2) == ","
		case at(d.tokens, i+1) == "(" && current.clause != "into" && current.clause != "copy":
			d.Aggregates = d.Aggregates || aggregates[word] && word != "exists"
			d.TakesArray = d.TakesArray || arrayFunctions[word] && at(d.tokens, i+2) == "?"
			d.SortsByExpression = d.SortsByExpression || current.clause == "order"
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
	// isNested is set inside parentheses that were opened after the clause began.
	isNested bool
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
		d.add(first, last, s, Column{Use: Join})
	case "group":
		d.add(first, last, s, Column{Use: Group})
	case "order":
		after := at(d.tokens, last+1)
		if !s.isNested && (before == "by" || before == ",") && (after == "" || afterSortColumn[after]) {
			d.add(first, last, s, Column{Use: Sort})
		} else if before != "collate" {
			d.SortsByExpression = true
		}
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

// readCondition notes the column from first to last, if it is compared with something.
func (d *describer) readCondition(first, last int, s *scope) {
	// These names are no columns: the type in CAST(a AS date), and the field in extract(year FROM a).
	if at(d.tokens, first-1) == "as" || at(d.tokens, last+1) == "from" {
		return
	}
	if at(d.tokens, first-2) == "any" && at(d.tokens, first-1) == "(" {
		d.add(first, last, s, Column{Use: Contains, InOr: d.isInOr(first)})
		return
	}
	for from, to, ok := first, last, true; ok; from, to, ok = d.widen(from, to) {
		use, compared := d.comparison(from, to)
		if !compared {
			continue
		}
		c := Column{Use: use, InOr: d.isInOr(from)}
		// The column's table is left out, as it is in the definition of an index.
		text := join(slices.Concat(d.tokens[from:first], d.tokens[last:to+1]))
		if strings.Trim(text, "()") != d.tokens[last].text {
			c.Expression = strings.ReplaceAll(text, " (", "(")
		}
		d.add(first, last, s, c)
		return
	}
}

// widen returns the next larger expression around some tokens: a cast, a part of a JSON document, a call or parentheses.
func (d *describer) widen(from, to int) (newFrom, newTo int, ok bool) {
	if suffixOperators[at(d.tokens, to+1)] && to+2 < len(d.tokens) {
		return from, to + 2, true
	}
	depth, open, shut := d.tokens[from].depth, from, to
	for open >= 0 && d.tokens[open].depth >= depth {
		open--
	}
	for shut < len(d.tokens) && d.tokens[shut].depth >= depth {
		shut++
	}
	switch {
	case open < 0 || shut == len(d.tokens) || at(d.tokens, open+1) == "select":
		return from, to, false
	case d.isName(open - 1):
		return open - 1, shut, true
	}
	return open, shut, open == from-1 && shut == to+1
}

// comparison says how the expression in some tokens is compared, if it is.
func (d *describer) comparison(from, to int) (use Use, compared bool) {
	after := to + 1
	isNegated := at(d.tokens, after) == "not"
	if isNegated {
		after++
	}
	other := after + 1
	use, compared = usesByOperator[at(d.tokens, after)]
	if !compared && at(d.tokens, from-1) != "?" {
		other = from - 2
		use, compared = usesByOperator[at(d.tokens, from-1)]
	}
	switch {
	case isNegated || at(d.tokens, after) == "is" && at(d.tokens, after+1) == "not":
		return Negated, compared
	case use == Equal && d.isName(other) && at(d.tokens, other+1) != "(":
		return Join, compared
	}
	return use, compared
}

// isInOr reports whether the condition at a token, or one around it in the same clause, is joined to another by OR.
func (d *describer) isInOr(start int) bool {
	for _, step := range []int{-1, 1} {
		depth := d.tokens[start].depth
		for i := start; i >= 0 && i < len(d.tokens); i += step {
			t := d.tokens[i]
			if t.depth > depth {
				continue
			}
			if t.lower == "or" {
				return true
			}
			if clauseWords[t.lower] {
				break
			}
			depth = t.depth
		}
	}
	return false
}

// add gives a column the name and the table in some tokens, and notes it.
func (d *describer) add(first, last int, s *scope, c Column) {
	c.Name = d.tokens[last].name()
	if last > first {
		c.Table = d.tokens[last-2].name()
	} else if len(s.tables) == 1 {
		c.Table = s.tables[0]
	}
	if c.Name != "" && !slices.Contains(d.Columns, c) {
		d.Columns = append(d.Columns, c)
	}
}
