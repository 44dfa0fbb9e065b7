package experiment

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/stats"
)

// machine is a simulated one: its speed wanders, processes are noisy with rare long stalls, and each build has its own luck.
type machine struct {
	*rand.Rand
	ratio, noise, luck float64
	cpuRatio           float64 // on one core; 0 if the sides cannot run at once
	shared             bool    // the sides run at once, so the machine's speed is the same for both
	seed               uint64
	speed              float64
	builds             map[[2]int]float64
	rounds, most       int
}

func (*machine) build(context.Context, int, int) error { return nil }
func (m *machine) extend()                             { m.most *= OpenPatience }
func (*machine) say(string)                            {}
func (m *machine) fits(_, rounds int) bool             { return m.most == 0 || m.rounds+rounds <= m.most }

func (m *machine) sharingCore(context.Context) (runner, error) {
	if m.cpuRatio == 0 {
		return nil, errors.New("it waits")
	}
	shared := *m
	shared.ratio, shared.noise, shared.shared = m.cpuRatio, 0.02, true
	return &shared, nil
}

func (m *machine) round(_ context.Context, layout int) (got pair, err error) {
	m.rounds++
	for _, side := range m.Perm(2) {
		if _, ok := m.builds[[2]int{side, layout}]; !ok {
			m.builds[[2]int{side, layout}] = m.luck * m.NormFloat64()
		}
		if !m.shared {
			m.speed += 0.03 * m.NormFloat64()
		}
		seconds := math.Exp(m.speed+m.builds[[2]int{side, layout}]+m.noise*m.NormFloat64()) * math.Pow(m.ratio, float64(side))
		if !m.shared && m.IntN(30) == 0 {
			seconds *= 1 + 2*m.Float64()
		}
		got[side] = map[string]float64{result.Time: seconds}
	}
	return got, nil
}

func simulate(t *testing.T, m machine, plan Plan, trials int) (shares map[stats.Verdict]float64, last result.Comparison) {
	shares = map[stats.Verdict]float64{}
	for seed := range trials {
		m.Rand, m.builds, m.rounds = rand.New(rand.NewPCG(uint64(seed), m.seed)), map[[2]int]float64{}, 0
		got, err := trial{Plan: plan.filled(), runner: &m, w: &run.Workload{}, family: 1}.run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		last = got[0]
		shares[last.Verdict] += 1 / float64(trials)
	}
	return shares, last
}

func TestErrorRatesOfTheWholeProcedure(t *testing.T) {
	thorough := Plan{Rounds: 192, Layouts: 20}
	// Pairs of rounds spread about 2% for hashing, and 13% for code that allocates.
	for name, noise := range map[string]float64{"hashing": 0.015, "allocating": 0.09} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, plan := range []Plan{{}, thorough, Brief(time.Minute, 1)} {
				equal, _ := simulate(t, machine{ratio: 1, noise: noise, luck: 0.02}, plan, 240)
				if alarms := equal[stats.Better] + equal[stats.Worse]; alarms > 1.0/60 {
					t.Errorf("up to %d rounds: %.3f of comparisons of equal code raise an alarm", plan.filled().Rounds, alarms)
				}
			}
			slower, _ := simulate(t, machine{ratio: 1.1, noise: noise, luck: 0.02}, thorough, 100)
			if slower[stats.Worse] < 0.9 || slower[stats.Better] > 0 {
				t.Errorf("a slowdown of 10%% gives %v", slower)
			}
			if edge, _ := simulate(t, machine{ratio: 1.03, noise: noise}, thorough, 60); edge[stats.Same] > Alpha {
				t.Errorf("a change of the minimum effect is called the same in %.2f of comparisons", edge[stats.Same])
			}
		})
	}
}

func TestOnlyAPlainChangeEndsAtTheEarlyLook(t *testing.T) {
	for ratio, early := range map[float64]bool{0.5: true, 2: true, 0.92: false, 1: false} {
		got, err := trial{Plan: Brief(time.Minute, 1).filled(), runner: &steady{machine: machine{ratio: ratio}}, w: &run.Workload{}, family: 12}.run(t.Context())
		if err != nil || (got[0].Rounds == earlyLook) != early || got[0].Verdict == stats.Inconclusive {
			t.Errorf("a ratio of %v gives %+v, %v", ratio, got, err)
		}
	}
}

func TestABriefPlanGoesByTheTimeThatRoundsTake(t *testing.T) {
	for patience, rounds := range map[time.Duration]int{-1: firstLook, time.Hour: usualPlan.Rounds} {
		m := &machine{Rand: rand.New(rand.NewPCG(1, 1)), builds: map[[2]int]float64{}, ratio: 1, noise: 0.3}
		got, err := trial{Plan: Brief(patience, 1).filled(), runner: m, w: &run.Workload{}, family: 1, pace: time.Hour}.run(t.Context())
		if err != nil || got[0].Rounds != rounds || got[0].Needed <= rounds {
			t.Errorf("with %v: got %+v, %v", patience, got, err)
		}
	}
}

func TestTheRoundsThatAreAskedForSettleIt(t *testing.T) {
	const trials = 20
	settled := 0.0
	for seed := range uint64(trials) {
		m := machine{ratio: 1, noise: 0.04, seed: seed}
		if _, first := simulate(t, m, Plan{Rounds: 12}, 1); first.Verdict == stats.Inconclusive {
			m.seed += trials
			then, _ := simulate(t, m, Plan{Rounds: first.Needed}, 1)
			settled += then[stats.Same]
		}
	}
	if settled < 0.7*trials {
		t.Errorf("%.0f of %d were settled", settled, trials)
	}
}

func TestADeadlineLeavesASmallChangeUnclaimed(t *testing.T) {
	for most, want := range map[int]stats.Verdict{3: stats.Inconclusive, 20: stats.Inconclusive, 0: stats.Better} {
		if _, got := simulate(t, machine{ratio: 0.92, noise: 0.001, most: most}, Plan{}, 1); got.Verdict != want || (most > 0 && got.Rounds > most) {
			t.Errorf("with time for %d rounds: %+v", most, got)
		}
	}
}

// steady is a machine with no noise in time, whose tail latency is noisy, and which is stopped after some rounds.
type steady struct {
	machine
	stopAt int
	stop   context.CancelFunc
}

func (s *steady) round(ctx context.Context, _ int) (pair, error) {
	if s.rounds++; s.rounds == s.stopAt {
		s.stop()
		return pair{}, ctx.Err()
	}
	tail := 1.0
	if s.rounds <= firstLook {
		tail = []float64{0.7, 2}[s.rounds%2]
	}
	return pair{{result.Time: 1, result.P99: 1}, {result.Time: s.ratio, result.P99: tail}}, nil
}

func TestAStopKeepsTheVerdictOfTheRoundsBeforeIt(t *testing.T) {
	for ratio, want := range map[float64]stats.Verdict{10: stats.Worse, 1.06: stats.Inconclusive} {
		ctx, cancel := context.WithCancel(t.Context())
		s := &steady{machine: machine{ratio: ratio}, stopAt: 9, stop: cancel}
		got, err := trial{Plan: Plan{Least: 8}.filled(), runner: s, w: &run.Workload{}, family: 40}.run(ctx)
		if err == nil || len(got) == 0 || got[0].Verdict != want || got[0].Rounds != 8 {
			t.Errorf("%v times slower: got %+v, %v", ratio, got, err)
		}
	}
}

func TestAnOpenComparisonGetsMoreRoundsPastItsDeadline(t *testing.T) {
	open := func(c result.Comparison) bool { return c.Ratio > 1.05 && c.Verdict == stats.Inconclusive }
	plan := Plan{Everything: true, Open: open}
	got, err := trial{Plan: plan.filled(), runner: &steady{machine: machine{ratio: 1, most: firstLook}}, w: &run.Workload{}, family: 1}.run(t.Context())
	if err != nil || got[0].Rounds <= firstLook || open(got[1]) {
		t.Errorf("got %+v, %v", got, err)
	}
}
