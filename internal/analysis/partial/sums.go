package partial

import (
	"cmp"
	"slices"
)

// symbol stands for an integer that is not negative. A later symbol has a higher number.
type symbol int

type term struct {
	symbol symbol
	times  int64
}

// sum is a constant plus multiples of symbols, in the order of the symbols. A bool is the constant 0 or 1.
type sum struct {
	constant int64
	terms    []term
}

func number(n int64) sum { return sum{constant: n} }

func truth(yes bool) sum { return number(bit(yes)) }

func bit(yes bool) int64 {
	if yes {
		return 1
	}
	return 0
}

func (s sum) isConstant() bool { return len(s.terms) == 0 }

func (s sum) equals(t sum) bool { return s.constant == t.constant && slices.Equal(s.terms, t.terms) }

func (s sum) plus(t sum) sum { return s.plusTimes(1, t) }

func (s sum) minus(t sum) sum { return s.plusTimes(-1, t) }

func (s sum) offset(n int64) sum { return sum{s.constant + n, s.terms} }

func (s sum) plusTimes(factor int64, t sum) sum {
	terms := slices.Clone(s.terms)
	for _, added := range t.terms {
		i, found := slices.BinarySearchFunc(terms, added.symbol, func(t term, s symbol) int { return cmp.Compare(t.symbol, s) })
		if !found {
			terms = slices.Insert(terms, i, term{symbol: added.symbol})
		}
		terms[i].times += factor * added.times
	}
	return sum{s.constant + factor*t.constant, slices.DeleteFunc(terms, func(t term) bool { return t.times == 0 })}
}

// factorOf returns how many times a sum has a symbol.
func (s sum) factorOf(of symbol) int64 {
	if i := slices.IndexFunc(s.terms, func(t term) bool { return t.symbol == of }); i >= 0 {
		return s.terms[i].times
	}
	return 0
}

// newest returns the latest symbol of a sum, or 0.
func (s sum) newest() symbol {
	if s.isConstant() {
		return 0
	}
	return s.terms[len(s.terms)-1].symbol
}

// isSmall reports whether a sum is too small to overflow an int.
func (s sum) isSmall() bool {
	const mostConstant, mostTimes = 1 << 24, 8
	return -mostConstant <= s.constant && s.constant <= mostConstant &&
		!slices.ContainsFunc(s.terms, func(t term) bool { return t.times < -mostTimes || t.times > mostTimes })
}

// follows reports whether goal >= 0 follows from the facts, each of which is a sum that is not negative.
// It tries to write the goal as a few facts plus something that cannot be negative.
func follows(goal sum, facts []sum) bool {
	const mostFacts = 3
	var search func(goal sum, depth int) bool
	search = func(goal sum, depth int) bool {
		lacking := slices.IndexFunc(goal.terms, func(t term) bool { return t.times < 0 })
		if lacking < 0 && goal.constant >= 0 {
			return true
		}
		return depth > 0 && slices.ContainsFunc(facts, func(fact sum) bool {
			helps := fact.constant < 0 && !fact.isConstant()
			if lacking >= 0 {
				helps = fact.factorOf(goal.terms[lacking].symbol) < 0
			}
			return helps && search(goal.minus(fact), depth-1)
		})
	}
	return search(goal, mostFacts)
}
