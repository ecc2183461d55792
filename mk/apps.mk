# The real packages that tests/e2e/serving-*.bats run, and a production build of the Next.js application.
APPS_INSTALLED := tests/apps/node_modules/.package-lock.json
NEXT_APP := build/apps/next

$(APPS_INSTALLED): tests/apps/package.json tests/apps/package-lock.json
	cd tests/apps && npm ci --no-audit --no-fund --ignore-scripts

# Next.js writes beside the sources, so it gets a copy of them.
$(NEXT_APP)/.next/BUILD_ID: $(APPS_INSTALLED) $(shell find tests/apps/next -type f | sed 's/[][]/?/g')
	rm -rf $(NEXT_APP)
	mkdir -p $(dir $(NEXT_APP))
	cp -r tests/apps/next $(NEXT_APP)
	ln -s $(abspath tests/apps/node_modules) $(NEXT_APP)/node_modules
	cd $(NEXT_APP) && NEXT_TELEMETRY_DISABLED=1 node node_modules/next/dist/bin/next build >/dev/null

test-fetch: $(APPS_INSTALLED) $(NEXT_APP)/.next/BUILD_ID
