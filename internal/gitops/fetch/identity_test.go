package fetch_test

import (
	"testing"

	"github.com/rehearse/rehearse/internal/gitops/fetch"
)

func TestEverySpellingOfARepositoryHasOneIdentity(t *testing.T) {
	repositories := [][]string{
		{
			"https://git.example/team/fleet.git",
			"https://git.example/team/fleet/",
			"HTTPS://Git.Example/Team/Fleet",
			"https://user:p@ss@git.example:443/team/fleet.git/",
			"http://git.example/team/fleet",
			" git.example:team/fleet ",
			"git@git.example:team/fleet.git",
			"git@git.example/team/fleet",
			"git@git.example:/team/fleet",
			"ssh://git@git.example/team/fleet",
			"ssh://git@git.example:2222/team/fleet.git",
			"ssh://git@git.example:team/fleet.git",
			"git://git.example/team/fleet",
			"https://git.example/scm/team/fleet.git",
		},
		{"https://git.example/team/fleet-two"},
		{"https://git.example:8443/team/fleet"},
		{"git@git.example:42/fleet.git", "https://git.example/42/fleet"},
		{
			"https://github.com/team/fleet",
			"ssh://git@ssh.github.com:443/team/fleet.git",
			"https://www.github.com/team/fleet",
		},
		{"https://team@dev.azure.com/team/ops/_git/fleet", "git@ssh.dev.azure.com:v3/team/ops/fleet"},
		{"oci://127.0.0.1:5000/charts", "127.0.0.1:5000/charts"},
		{"127.0.0.1:5001/charts"},
	}

	owners := map[string]int{}
	for i, spellings := range repositories {
		want := fetch.Identity(spellings[0])
		if other, isTaken := owners[want]; isTaken {
			t.Errorf("%s is taken for %s", spellings[0], repositories[other][0])
		}
		owners[want] = i

		for _, spelling := range spellings {
			if got := fetch.Identity(spelling); got != want {
				t.Errorf("%s is %s, want %s", spelling, got, want)
			}
		}
	}
}
