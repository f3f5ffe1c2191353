package main

import "fmt"

// printTable sets each median beside its target. A measure that was not taken is 0, and its row is left out.
func printTable(median func(name string) float64) {
	row := func(what, measured, target string, taken, met bool) {
		if !taken {
			return
		}

		answer := "no"
		if met {
			answer = "yes"
		}
		fmt.Printf("| %s | %s | %s | %s |\n", what, measured, target, answer)
	}

	unit := median("B")
	inB := func(what, name string, most float64) {
		row(what, fmt.Sprintf("%.2f s = %.2f B", median(name), median(name)/unit), fmt.Sprintf("at most %g B", most),
			median(name) > 0, median(name) <= most*unit)
	}
	againstPeer := func(what, name string, least float64) {
		ours := median(name + " two legs")
		peer := median(name + " peer")
		row(what+", `--legs helm,apply --phases install`",
			fmt.Sprintf("%.1f s; the peer %.1f s, %.1f times as long", ours, peer, peer/ours),
			fmt.Sprintf("at least %g times", least), ours > 0, peer >= least*ours)
	}

	growth := func(what, few, many, format string) {
		small := median(few)
		large := median(many)
		row(what, fmt.Sprintf(format+" against "+format+", %.1f times", large, small, large/small), "at most 10 times",
			large > 0, large <= 10*small)
	}

	memory := func(what, name string, most float64) {
		row("peak memory, "+what, fmt.Sprintf("%.2f GB (in %.1f s)", median(name+" memory"), median(name)),
			fmt.Sprintf("at most %g GB", most), median(name+" memory") > 0, median(name+" memory") <= most)
	}

	if unit > 0 {
		fmt.Printf("B = %.2f s.\n\n", unit)
	}

	fmt.Print("| Run | Median | Target | Met |\n|---|---|---|---|\n")
	inB("podinfo, default legs and phases", "podinfo", 0.8)

	addsToPodinfo := func(what, name string, most float64) {
		added := median(name) - median("podinfo")
		row(what, fmt.Sprintf("%.2f s = %.2f B", added, added/unit), fmt.Sprintf("at most %g B", most),
			median(name)*median("podinfo") > 0, added <= most*unit)
	}
	addsToPodinfo("what facts with 200 real CRDs add to that", "podinfo crds", 0.5)
	addsToPodinfo("what the `flux` leg adds to podinfo", "podinfo flux", 0.4)

	inB("istiod to `blocked`", "istiod", 3)
	inB("Consul to `watch`, three legs", "consul", 2.5)
	againstPeer("podinfo", "podinfo", 2)
	againstPeer("Consul", "consul", 3)
	inB("each further small chart in one process", "further chart", 1.5)
	inB("`--watch`, from a save to the verdict on podinfo", "save", 0.25)
	inB("kube-prometheus-stack to `blocked`", "stack", 8)
	inB("its first finding", "stack first finding", 4)
	inB("2,000 objects", "2000", 12)
	growth("2,000 objects against 200: time", "200", "2000", "%.1f s")
	growth("2,000 objects against 200: memory", "200 memory", "2000 memory", "%.2f GB")
	growth("the same in one leg's install, with every Deployment stuck: time", "200 stuck", "2000 stuck", "%.1f s")
	inB("`walk`, AICR's 12 Applications", "walk aicr", 7)
	growth("`walk`, 100 Applications against 10", "walk 10", "walk 100", "%.1f s")
	inB("Consul, `render` and `publish`", "ship", 1)
	growth("`render`, 5,000 objects against 500", "render 500", "render 5000", "%.2f s")

	ours := median("render 5000")
	helm := median("render by helm")
	row("the same against `helm template`", fmt.Sprintf("%.2f s against %.2f s, %.1f times", ours, helm, ours/helm),
		"at most 10 times", helm > 0, ours <= 10*helm)

	faster := func(what, name string, least float64) {
		ours := median("monorepo serve")
		stock := median(name)
		row("`serve`, 500 Applications after an unrelated commit, "+what,
			fmt.Sprintf("%.2f s; stock %.2f s, %.1f times as long", ours, stock, stock/ours),
			fmt.Sprintf("at least %g times", least), ours*stock > 0, stock >= least*ours)
	}

	faster("against stock", "monorepo stock", 20)
	faster("against stock with the annotation", "monorepo annotated", 1)
	inB("`affected`, warm, 500 Applications", "affected 500", 0.5)
	growth("`affected`, 5,000 Applications against 500", "affected 500", "affected 5000", "%.2f s")
	inB("`check`, warm, one image tag among 100 Applications", "check tag", 3)
	inB("`check`, warm, a README among 100 Applications", "check readme", 0.5)

	first := median("push first")
	second := median("push second")
	row("`check`, the second push of one changed chart",
		fmt.Sprintf("%.1f s; the first %.1f s: %.2f of it", second, first, second/first), "at most 0.5",
		second > 0, second <= first/2)

	once := median("kind once")
	thrice := median("kind thrice")
	row("podinfo, `--containers --helm-test`, against a new kind cluster for each of three legs",
		fmt.Sprintf("%.0f s; the peers' way %.0f s, %.1f times as long", once, thrice, thrice/once), "at least 3 times",
		once*thrice > 0, thrice >= 3*once)

	memory("podinfo", "podinfo", 2)
	memory("kube-prometheus-stack", "stack", 2.5)
}
