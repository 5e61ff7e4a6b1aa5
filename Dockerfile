# Every job that uses the action builds this file from nothing, so it is written for a quick cold build.
FROM python:3.12-slim

COPY requirements.txt /opt/aces-ci/
# apt runs beside uv. Importing the libraries byte-compiles only the modules that a scan loads.
RUN set -e; \
    (apt-get update -qq && apt-get install -qq --no-install-recommends -o Dpkg::Use-Pty=0 \
        -o Dpkg::Options::=--force-unsafe-io git) & apt=$!; \
    pip install --quiet --no-cache-dir --no-compile --disable-pip-version-check --root-user-action=ignore \
        --target /tmp/uv uv==0.14.0; \
    /tmp/uv/bin/uv pip install --quiet --system --no-deps --no-cache --requirement /opt/aces-ci/requirements.txt; \
    find /usr/local/lib/python3.12/site-packages/numpy /usr/local/lib/python3.12/site-packages/scipy \
        -name tests -prune -exec rm -r {} +; \
    python -c "import github, gitdb, jinja2, markdown_it, pathspec, pydantic.main, yaml"; \
    wait $apt; \
    rm -rf /tmp/uv /var/lib/apt/lists/* /var/cache/apt/archives/*.deb

COPY . /opt/aces-ci/
RUN cd /opt/aces-ci && python -m compileall -q aces_ci && python -c "import git, aces_ci.action, aces_ci.report.html; aces_ci.action.Report()"

# Python puts the script's folder on its path, and never the checkout. -E and -s shut out the job's own settings.
ENTRYPOINT ["python", "-E", "-s", "/opt/aces-ci/entrypoint.py"]
