package cgroup

import (
	"os"
	"path/filepath"
	"testing"
)

const (
	mountV2 = "30 25 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
	statV2  = "usage_usec 900\nnr_periods 100\nnr_throttled 40\nthrottled_usec 2500\n"
	want    = "quota_cores 0.5\nquota_periods 100\nthrottled_periods 40\nthrottled_ns 2500000\n"
)

func TestCounters(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"version 2 in a container": {map[string]string{
			"proc/self/cgroup": "0::/\n", "proc/self/mountinfo": mountV2,
			"sys/fs/cgroup/cpu.max": "50000 100000\n", "sys/fs/cgroup/cpu.stat": statV2,
		}, want},
		"a tighter quota above": {map[string]string{
			"proc/self/cgroup": "0::/pod/app\n", "proc/self/mountinfo": mountV2,
			"sys/fs/cgroup/pod/app/cpu.max": "200000 100000\n", "sys/fs/cgroup/pod/app/cpu.stat": "nr_periods 7\n",
			"sys/fs/cgroup/pod/cpu.max": "25000 50000\n", "sys/fs/cgroup/pod/cpu.stat": statV2,
		}, want},
		"version 1 beside version 2, mounted in part": {map[string]string{
			"proc/self/cgroup": "5:cpuset:/docker/ab\n4:cpu,cpuacct:/docker/ab\n0::/\n",
			"proc/self/mountinfo": mountV2 + "31 25 0:27 /docker/ab /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n" +
				"32 25 0:28 /docker/ab /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "50000\n", "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.stat": "nr_periods 100\nnr_throttled 40\nthrottled_time 2500000\n",
		}, want},
		"no quota in version 1": {map[string]string{
			"proc/self/cgroup": "1:cpu:/\n", "proc/self/mountinfo": "32 25 0:28 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n",
			"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1\n", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
		}, ""},
		"no quota in version 2": {map[string]string{
			"proc/self/cgroup": "0::/\n", "proc/self/mountinfo": mountV2, "sys/fs/cgroup/cpu.max": "max 100000\n",
		}, ""},
		"a group outside the mount": {map[string]string{
			"proc/self/cgroup": "0::/../other\n", "proc/self/mountinfo": mountV2, "sys/fs/cgroup/cpu.max": "50000 100000\n",
		}, ""},
		"another system": {},
	} {
		root := t.TempDir()
		for file, content := range c.files {
			path := filepath.Join(root, file)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got := string(Counters(os.DirFS(root))); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
