package generate

import (
	"strconv"
	"strings"
)

// textEdit returns an edited text, or false if the text has nothing for it to work on.
type textEdit func(b *builder, text string) (string, bool)

// editText makes one change to a text. Most changes keep its syntax, since a parser stops at the first error.
func (b *builder) editText(text string) string {
	edits := [...]textEdit{
		replaceWord, replaceWord, replaceWord, replaceNumber, replaceNumber, replaceNumber, replaceQuoted, replaceQuoted,
		replaceOperator, replaceValue, replaceValue, insertWord, insertWord, splice, splice, splice,
		deletePiece, deletePiece, repeatPiece, nestPiece, cutDown, editBytes, editBytes, editBytes,
	}
	for range 6 {
		if edited, ok := pick(b, edits[:])(b, text); ok && edited != text && len(edited) <= max(len(text), longestText) {
			return edited
		}
	}
	return text + b.word()
}

// donor returns a text to take parts from. It is more often one that starts like the given one, and so is in its language.
func (b *builder) donor(text string) string {
	documents := b.shared.documents
	if len(documents) == 0 || b.oneIn(4) {
		return text
	}
	donor := pick(b, documents)
	for range 3 {
		if text == "" || donor[0] == text[0] {
			break
		}
		donor = pick(b, documents)
	}
	return donor
}

func replaceWord(b *builder, text string) (string, bool) {
	class := isWordByte
	if b.oneIn(4) {
		class = isLetter
	}
	s, ok := b.run(text, class)
	if !ok {
		return "", false
	}
	word := b.word()
	switch n := b.rand.IntN(8); {
	case n == 0:
		word = b.otherCase(s.of(text))
	case n == 1 && len(b.target.Entries) > 0:
		word = pick(b, b.target.Entries)
	case n < 4:
		donor := b.donor(text)
		if other, ok := b.run(donor, class); ok {
			word = other.of(donor)
		}
	}
	if b.oneIn(8) && len(text) < largeScript && len(word) < longestWord {
		return strings.ReplaceAll(text, s.of(text), word), true // a name must often match where it is used again
	}
	return s.replace(text, word), true
}

func replaceNumber(b *builder, text string) (string, bool) {
	s, ok := b.run(text, isDigit)
	if !ok {
		return "", false
	}
	number := b.numberText()
	switch n, err := strconv.ParseInt(s.of(text), 10, 64); b.rand.IntN(6) {
	case 0:
		number = strconv.Itoa(b.rand.IntN(3))
	case 1, 2:
		if err == nil {
			number = strconv.FormatInt(b.nearInt(n), 10)
		}
	case 3:
		number = strconv.FormatInt(b.roundInt(), 10)
	}
	return s.replace(text, number), true
}

func replaceQuoted(b *builder, text string) (string, bool) {
	s, ok := b.quoted(text)
	if !ok {
		return "", false
	}
	switch b.rand.IntN(4) {
	case 0:
		return s.replace(text, s.of(text)+b.oddText()), true
	case 1:
		donor := b.donor(text)
		if other, ok := b.quoted(donor); ok {
			return s.replace(text, other.of(donor)), true
		}
	}
	return s.replace(text, b.word()), true
}

var operators = strings.Fields("< > <= >= = == != ! ~ ^ * + - / % && || | , . : ; ?")

// replaceOperator replaces an operator, or puts one before a word.
func replaceOperator(b *builder, text string) (string, bool) {
	s, ok := b.run(text, isOperator)
	if !ok || b.oneIn(3) {
		s, ok = b.run(text, isWordByte)
		s.end = s.start
	}
	return s.replace(text, pick(b, operators)), ok
}

func replaceValue(b *builder, text string) (string, bool) {
	s, ok := b.value(text)
	if !ok {
		return "", false
	}
	donor := b.donor(text)
	if other, ok := b.value(donor); ok && b.oneIn(2) {
		return s.replace(text, other.of(donor)), true
	}
	return s.replace(text, b.literal()), true
}

// insertWord adds a word at either end of the text or after a word, often with a separator.
func insertWord(b *builder, text string) (string, bool) {
	word, separator := b.word(), ""
	if b.oneIn(4) {
		word = b.oddText()
	}
	if i := b.find(text, isOperator); i >= 0 && b.oneIn(3) {
		separator = text[i : i+1]
	} else if b.oneIn(2) {
		separator = pick(b, []string{" ", " ", "-", ".", ",", "+", "|", ":", "/", "\n"})
	}
	if s, ok := b.run(text, isWordByte); ok && b.oneIn(2) {
		return text[:s.end] + separator + word + text[s.end:], true
	}
	if b.oneIn(3) {
		return word + separator + text, true
	}
	return text + separator + word, true
}

// splice takes a piece of another text, and puts it in the place of a like piece of this one, or after it.
func splice(b *builder, text string) (string, bool) {
	donor := b.donor(text)
	from, ok := b.piece(donor)
	if !ok {
		return text + pick(b, []string{"", " ", ",", "\n"}) + donor, len(donor) < longestWord
	}
	to := span{len(text), len(text)}
	for range 4 {
		if s, ok := b.piece(text); ok {
			if to = s; text[s.start] == donor[from.start] {
				break
			}
		}
	}
	if b.oneIn(2) {
		to.start = to.end
	}
	return to.replace(text, from.of(donor)), true
}

func deletePiece(b *builder, text string) (string, bool) {
	s, ok := b.piece(text)
	if !ok || b.oneIn(4) {
		s, ok = b.run(text, pick(b, []func(byte) bool{isWordByte, isOperator}))
	}
	return s.replace(text, ""), ok
}

func repeatPiece(b *builder, text string) (string, bool) {
	s, ok := b.piece(text)
	if !ok || b.oneIn(4) {
		if s, ok = b.run(text, isWordByte); !ok {
			return "", false
		}
	}
	count := 2
	if b.oneIn(6) {
		count = min(b.threshold(longestList), 2+b.mostToAdd()/(s.end-s.start))
	}
	return s.replace(text, strings.Repeat(s.of(text), count)), true
}

// mostToAdd is how many bytes an edit may add to a text. It is seldom large.
func (b *builder) mostToAdd() int {
	if b.allowance > 0 && b.oneIn(8) {
		return longestText / 2
	}
	return largeScript / 4
}

// nestPiece puts a value in brackets, or a balanced piece inside itself.
func nestPiece(b *builder, text string) (string, bool) {
	if outer, ok := b.balanced(text); ok && b.oneIn(2) {
		piece := outer.of(text)
		inner, ok := b.value(piece[1:])
		return outer.replace(text, piece[:1]+inner.replace(piece[1:], piece)), ok
	}
	s, ok := b.value(text)
	pair := pick(b, [][2]string{{"[", "]"}, {"(", ")"}, {`{"a":`, "}"}, {`"`, `"`}, {" ", " "}})
	return s.replace(text, pair[0]+s.of(text)+pair[1]), ok
}

// cutDown keeps one balanced piece, or deletes pieces until about half is left. Small inputs run faster,
// and an edit of one is more likely to hit what matters.
func cutDown(b *builder, text string) (string, bool) {
	if len(text) < 40 {
		return "", false
	}
	if s, ok := b.balanced(text); ok && b.oneIn(4) {
		return s.of(text), true
	}
	if b.oneIn(2) {
		if shorter, ok := b.dropRepeats(text); ok {
			return shorter, true
		}
	}
	half := len(text) / 2
	for i := 0; i < 16 && len(text) > half; i++ {
		if s, ok := b.piece(text); ok && s.end-s.start < len(text)*3/4 {
			text = s.replace(text, "")
		}
	}
	return text, true
}

// dropRepeats deletes from the start of a piece to a late one that starts alike. In a long list of
// records that removes whole records.
func (b *builder) dropRepeats(text string) (string, bool) {
	s, ok := b.piece(text[:len(text)/2])
	if !ok {
		return "", false
	}
	prefix := text[s.start:min(s.start+6, s.end)]
	last := strings.LastIndex(text[:len(text)-b.rand.IntN(1+b.rand.IntN(len(text)/4))], prefix)
	if last <= s.start {
		return "", false
	}
	return text[:s.start] + text[last:], true
}

// editBytes pays no heed to syntax.
func editBytes(b *builder, text string) (string, bool) {
	start := b.rand.IntN(len(text) + 1)
	s := span{start, min(len(text), start+1+b.rand.IntN(1+b.rand.IntN(8)))}
	switch b.rand.IntN(8) {
	case 0:
		return text[:start], true
	case 1:
		return text[start:], true
	case 2:
		return s.replace(text, ""), true
	case 3:
		return s.replace(text, b.otherCase(s.of(text))), true
	case 4:
		return s.replace(text, b.oddText()), true
	case 5:
		return resizeText(text, min(b.threshold(longestText), len(text)+b.mostToAdd())), true
	}
	return text[:start] + b.oddText() + text[start:], true
}
