package traffic

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"whet.example/whet/internal/base/redact"
)

// learnSecrets masks, from now on, the values of the CSV columns that a request sends as credentials:
// a server may repeat them. To find those, it fills in a marker for each column, masks the
// request, and sees which markers are gone. A column also counts if it is named like a secret.
func (p placeholders) learnSecrets(uri string, header http.Header, body string) {
	if p.table == nil {
		return
	}
	used := map[int]int{} // how often each column stands in the request
	fill := func(text string) string {
		return placeholder.ReplaceAllStringFunc(text, func(braces string) string {
			name, isColumn := strings.CutPrefix(placeholder.FindStringSubmatch(braces)[1], "csv.")
			if column := p.table.columnNamed(name); isColumn && column >= 0 && !slices.Contains(p.table.secret, column) {
				used[column]++
				return marker(column)
			}
			return "1"
		})
	}
	e := Entry{URI: fill(uri), Header: http.Header{}, Body: []byte(fill(body))}
	for name, values := range header {
		for _, value := range values {
			if login, isBasic := basicLogin(value); isBasic {
				// A user's name is no secret, unless there is no password.
				user, password, _ := strings.Cut(login, ":")
				value = password
				if password == "" {
					value = user
				}
			}
			e.Header.Add(name, redact.Field(name, fill(value)))
		}
	}
	if len(used) == 0 {
		return
	}
	e = Masker{}.Entry(e)
	left := redact.Output(e.URI) + "\n" + headerLines(e.Header) + string(e.Body)
	for column, times := range used {
		if strings.Count(left, marker(column)) < times || (Masker{}).Secret(p.table.Columns[column]) {
			p.table.markSecret(column)
		}
	}
}

// marker is all digits, so that JSON stays valid with or without quotes around it, and too long for a card number.
func marker(column int) string { return fmt.Sprintf("90817263544536%07d", column) }

func (t *Table) markSecret(column int) {
	t.secret = append(t.secret, column)
	redact.Expect(t.rows)
	for row := range t.rows {
		// A cell may be a whole header, as "Bearer X" or "a=X; b=Y", whose parts a server shows alone.
		switch value := string(t.Cell(row, column)); {
		case strings.Contains(strings.TrimRight(value, "="), "="):
			redact.Headers(http.Header{"Cookie": {value}})
		case strings.Contains(value, " "):
			redact.Headers(http.Header{"Authorization": {value}})
		default:
			redact.Also(value)
		}
	}
}
