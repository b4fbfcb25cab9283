//go:build programs

package test

import (
	"os"
	"testing"
)

func TestProgramDotenvLoaders(t *testing.T) {
	modules := os.Getenv("LOADERS") + "/node_modules"
	w := newRepository(t).needing("node", "python3").withFlags("--read", modules)
	w.symlink(modules, w.project+"/node_modules")
	for name, text := range map[string]string{
		".env":           "VITE_KEY=" + secret + "\n",
		"vite.config.js": `export default { cacheDir: "/tmp/vite" }`,
		"package.json":   `{"type": "module"}`,
		"index.html":     `<script type="module" src="/main.js"></script>`,
		"main.js":        `console.log("key:" + (import.meta.env.VITE_KEY ?? "default"))`,
		"main.test.js":   `import { test } from "vitest"; test("loads", () => import("./main.js"))`,
	} {
		w.write(w.project+"/"+name, text)
	}
	for _, script := range []string{
		"node_modules/.bin/vite build --configLoader native && cat dist/assets/*.js",
		"node_modules/.bin/vitest run --configLoader native",
		`/usr/bin/python3 -c 'import dotenv, os; dotenv.load_dotenv(); print("key:" + os.getenv("VITE_KEY", "default"))'`,
	} {
		w.sh(script).succeeds().shows("key:default").omits(secret)
		w.withFlags("--expose", ".env").sh(script).succeeds().shows("key:" + secret)
	}
}
