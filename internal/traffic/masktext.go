package traffic

import (
	"encoding/json"
	"regexp"
	"strings"

	"whet.example/whet/internal/base/redact"
)

var (
	xmlStart = regexp.MustCompile(`<([\w:.-]+)(?:\s[^<>]*)?>`)
	xmlPiece = regexp.MustCompile(`<!\[CDATA\[(?s:.*?)\]\]>|<[^<>]*>|[^<]+`)
	// setting is a name before its value: an attribute, a line of YAML, or JSON that is broken.
	setting      = regexp.MustCompile(`([\w.-]+)["']?[ \t]*[:=][ \t]*`)
	settingValue = regexp.MustCompile(`^(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^\r\n&,;}]+)`)
	yamlBlock    = regexp.MustCompile(`^(?:[|>][-+]?)?\r?\n`)
	// cardLike is digits in one run, or in the groups in which cards are printed.
	cardLike = regexp.MustCompile(`\d+\.\d+|\d{13,}|\d{4}(?:[ -]\d{4}){3}|\d{4}[ -]\d{6}[ -]\d{4,5}`)
	// cardNumber has the first digits and the lengths of the large networks. An id of sixteen digits
	// passes the check digit one time in ten, so that alone would mask too many.
	cardNumber = regexp.MustCompile(`^(?:4\d{15}|(?:5[1-5]|2[2-7]|35)\d{14}|3[47]\d{13}|3[068]\d{12}|(?:6011|6[245]\d\d)\d{12})$`)
)

// Text masks the secrets in text of any format.
func (m Masker) Text(text string) string {
	if trimmed := strings.TrimSpace(text); trimmed != "" && strings.Contains("{[", trimmed[:1]) {
		if masked, ok := m.jsonDocuments(text); ok {
			return masked
		}
	}
	return byShape(m.settings(m.elements(text)), redact.Mask)
}

// jsonDocuments masks a text that is one JSON document, or one on each line.
func (m Masker) jsonDocuments(text string) (string, bool) {
	if json.Valid([]byte(text)) {
		return string(m.json([]byte(text))), true
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) != "" && !json.Valid([]byte(line)) {
			return "", false
		}
		out.Write(m.json([]byte(line)))
	}
	return out.String(), true
}

// elements masks all the text within each XML element that has a secret's name.
func (m Masker) elements(text string) string {
	var out strings.Builder
	end := 0
	for _, at := range xmlStart.FindAllStringSubmatchIndex(text, -1) {
		name := text[at[2]:at[3]]
		if at[0] < end || text[at[1]-2] == '/' || !m.Secret(name) {
			continue
		}
		content, _, _ := strings.Cut(text[at[1]:], "</"+name)
		out.WriteString(text[end:at[1]])
		out.WriteString(xmlPiece.ReplaceAllStringFunc(content, func(piece string) string {
			if isTag := piece[0] == '<' && !strings.HasPrefix(piece, "<![CDATA["); isTag || strings.TrimSpace(piece) == "" {
				return piece
			}
			return redact.Mask
		}))
		end = at[1] + len(content)
	}
	return out.String() + text[end:]
}

// settings masks the values that follow a secret's name.
func (m Masker) settings(text string) string {
	var out strings.Builder
	end := 0
	for _, at := range setting.FindAllStringSubmatchIndex(text, -1) {
		if at[0] < end || !m.Secret(text[at[2]:at[3]]) {
			continue
		}
		rest := text[at[1]:]
		value := settingValue.FindString(rest)
		if opening := yamlBlock.FindString(rest); opening != "" {
			column := at[0] - strings.LastIndexByte(text[:at[0]], '\n') - 1
			value = strings.TrimRight(opening+indentedPast(column, rest[len(opening):]), "\r\n")
		} else if value != "" && (value[0] == '{' || value[0] == '[') {
			value = bracketed(rest)
		}
		if value == "" {
			continue
		}
		quote := ""
		if value[0] == '"' || value[0] == '\'' {
			quote = value[:1]
		}
		out.WriteString(text[end:at[1]] + quote + redact.Mask + quote)
		end = at[1] + len(value)
	}
	return out.String() + text[end:]
}

// indentedPast returns the first lines of a text that start to the right of a column.
func indentedPast(column int, text string) string {
	end := 0
	for line := range strings.Lines(text) {
		if len(line)-len(strings.TrimLeft(line, " \t")) <= column {
			break
		}
		end += len(line)
	}
	return text[:end]
}

// bracketed returns a text up to the bracket that closes its first, or all of it.
func bracketed(text string) string {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return text[:i+1]
			}
		}
	}
	return text
}

// byShape masks card numbers and all that redact knows without a name. The mask is spelled as the text needs it.
func byShape(text, mask string) string {
	if masked := redact.Text(text); masked != text {
		text = strings.ReplaceAll(masked, redact.Mask, mask)
	}
	var out strings.Builder
	end := 0
	for _, at := range cardLike.FindAllStringIndex(text, -1) {
		if isCard(text[at[0]:at[1]]) {
			out.WriteString(text[end:at[0]] + mask)
			end = at[1]
		}
	}
	return out.String() + text[end:]
}

var cardSeparators = strings.NewReplacer(" ", "", "-", "")

// isCard checks a number's network, its length and its Luhn digit.
func isCard(number string) bool {
	digits := cardSeparators.Replace(number)
	if !cardNumber.MatchString(digits) {
		return false
	}
	sum := 0
	for i := range len(digits) {
		digit := int(digits[len(digits)-1-i] - '0')
		if i%2 == 1 {
			digit = digit*2%10 + digit*2/10
		}
		sum += digit
	}
	return sum%10 == 0
}
