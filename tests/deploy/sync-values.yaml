sync:
  image: registry.example.com/llmgw-sync:0.1.0
  sources:
    - name: Das Büro whose name is too long for a CronJob
      collection: acme/handbook
      from: /drive
      args: [--exclude, "*.log"]
      volumes: [{name: drive, persistentVolumeClaim: {claimName: drive}}]
      volumeMounts: [{name: drive, mountPath: /drive, readOnly: true}]
    - name: wiki
      collection: acme/handbook
      from: git+https://bot:$(TOKEN)@git.example.com/wiki.git#main:docs
      schedule: "@hourly"
      existingSecret: wiki
      env: [{name: GIT_SSL_CAINFO, value: /etc/ssl/certs/ca-certificates.crt}]
