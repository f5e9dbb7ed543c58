# make                              evaluate, grade, seal, report and audit
# make LABEL=june                   the same plan once more, into a new directory
# make run                          stop before sealing
# make run FLAGS=--retry-errors     pass options to ts-run

# local.mk puts the tools on PATH. Naming a shell makes old versions of make search that PATH.
-include local.mk
SHELL := sh

# The plan's hash covers the card, the data and the packs, so any change to them starts a new run.
HASH := $(shell PATH="$(PATH)" ts-freeze --hash plan.yaml | cut -c 1-12)
ifeq ($(HASH),)
$(error plan.yaml cannot be frozen; see above)
endif
# In a label, a space or anything else that make or the shell would trip over becomes a hyphen.
SUFFIX := $(shell printf %s '$(subst ','\'',$(value LABEL))' | LC_ALL=C tr -c 'A-Za-z0-9._\200-\377' -)
NAME := $(HASH)$(addprefix -,$(SUFFIX))
RUN := out/$(NAME)

# demo/run.py is ts-run with the demo's system alongside. Delete demo/ when you no longer need it.
TS_RUN := $(if $(wildcard demo/run.py),python3 demo/run.py,ts-run)

# Where the plan names a prior, ts-freeze leaves a link to it.
PRIOR = $(if $(realpath $(RUN).prior),--prior $(RUN).prior)

.PHONY: all run

# The report's audit shows every doubt that an auditor would have, and fails only on a contradiction.
all: $(RUN)/MANIFEST.json
	ts-report --print-audit $(PRIOR) $(RUN)
	@ln -sfn $(NAME) out/latest
	@ln -sfn $(NAME).html out/latest.html
	@echo "The bundle is out/latest, and its report is out/latest.html"

run: $(RUN)/plan.lock.json
	$(TS_RUN) $(RUN) $(FLAGS)

# Nothing in a sealed bundle is made again, whatever a copy has done to the times of its files.
ifeq ($(wildcard $(RUN)/MANIFEST.json),)
.PRECIOUS: $(addprefix $(RUN)/,plan.lock.json items.jsonl MANIFEST.json)

$(RUN)/MANIFEST.json: $(RUN)/scorecard.json
	ts-bundle $(RUN)

$(RUN)/scorecard.json: $(RUN)/estimates.json
	ts-grade $(RUN)

$(RUN)/estimates.json: $(RUN)/items.jsonl
	ts-estimate $(RUN)

$(RUN)/items.jsonl: $(RUN)/plan.lock.json
	$(TS_RUN) $(RUN) $(FLAGS)

$(RUN)/plan.lock.json:
	ts-freeze plan.yaml -o $(RUN)
endif
