apiVersion: v2
name: tidewaiter-worker
description: Workers for a Tidewaiter home box, scaled by the age of its oldest job
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.23.0-0"
