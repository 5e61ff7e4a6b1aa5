# Install what the task needs. Both arms get this image, so copy no part of the skill into it.
FROM python:3.12-slim
WORKDIR /workspace
