apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stacks.stackdeck.dev
spec:
  group: stackdeck.dev
  scope: Namespaced
  names: {kind: Stack, listKind: StackList, plural: stacks, singular: stack}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Pending, type: string, jsonPath: .status.plan.pending}
        - {name: Changes, type: string, jsonPath: .status.plan.summary}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Applied, type: string, priority: 1, jsonPath: .status.lastAppliedRevision}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          description: A stack of a Pulumi program, which Stackdeck keeps in sync with a repository.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 63}
            spec:
              type: object
              required: [stack]
              x-kubernetes-validations:
                - rule: has(self.source) != has(self.sourceRef)
                  message: give either source or sourceRef
                - rule: "!has(self.stateClaimName) || (has(self.backend) && self.backend.startsWith('file://'))"
                  message: stateClaimName goes with a file:// backend
                - rule: "!has(self.backend) || !self.backend.matches('^postgres://(.*:.*@|.*password=)')"
                  message: backend can't hold a password; put PGPASSWORD in a Secret in envFrom
              properties:
                source:
                  type: object
                  required: [git]
                  properties:
                    git:
                      type: object
                      required: [url]
                      properties:
                        url: {type: string, minLength: 1}
                        branch:
                          description: A branch or a tag. By default, the repository's own default.
                          type: string
                        secretRef: &reference
                          type: object
                          required: [name]
                          properties:
                            name: &name
                              type: string
                              maxLength: 253
                              pattern: '^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$'
                            namespace: &namespace
                              description: If it is given, it must be the Stack's own.
                              type: string
                sourceRef:
                  description: A Flux source, instead of source.
                  type: object
                  required: [kind, name]
                  properties:
                    kind: {type: string, enum: [GitRepository, OCIRepository, Bucket]}
                    name: *name
                    namespace: *namespace
                path:
                  description: The folder with the Pulumi.yaml.
                  type: string
                  default: .
                stack:
                  description: The stack's name. It is created if the backend lacks it.
                  type: string
                  pattern: '^[A-Za-z0-9_.-]{1,100}$'
                backend:
                  description: >-
                    Where the state is kept, as s3://BUCKET/PREFIX, gs://BUCKET/PREFIX, azblob://CONTAINER/PREFIX,
                    postgres://USER@HOST/DATABASE or file:///FOLDER.
                  type: string
                  pattern: '^((s3|gs|azblob)://.|postgres://|file:///.)'
                stateClaimName:
                  <<: *name
                  description: The PersistentVolumeClaim that a Job mounts at the folder of a file:// backend.
                interval:
                  description: The time from one run to the next, such as 30s, 10m or 1h30m.
                  type: string
                  default: 5m
                  maxLength: 20
                  pattern: '^([1-9][0-9]{0,3}h)?([0-9]{1,4}m)?([0-9]{1,5}s)?$'
                  x-kubernetes-validations:
                    - rule: self.matches('[1-9]')
                      message: must be at least 1s
                config:
                  description: Values that override those in the stack's config file.
                  type: object
                  additionalProperties:
                    x-kubernetes-preserve-unknown-fields: true
                envFrom:
                  description: Variables for the run, such as PULUMI_CONFIG_PASSPHRASE and a cloud's credentials.
                  type: array
                  maxItems: 64
                  items:
                    type: object
                    x-kubernetes-validations:
                      - rule: has(self.secretRef) != has(self.configMapRef)
                        message: give either secretRef or configMapRef
                    properties:
                      prefix: {type: string}
                      secretRef: &variables
                        type: object
                        required: [name]
                        properties:
                          name: *name
                          namespace: *namespace
                          optional: {type: boolean}
                      configMapRef: *variables
                serviceAccountName:
                  <<: *name
                  description: The account under which its Jobs run.
                  default: default
                approvePlan:
                  description: The whole id of the plan to apply, or auto for every plan.
                  type: string
                replace:
                  description: >-
                    URN patterns of the resources whose data an approved replacement may lose.
                    It forces no replacement.
                  type: array
                  maxItems: 256
                  items: {type: string, minLength: 1}
                approveDataLoss:
                  description: The whole id of one plan whose replacements may lose data, once it is approved.
                  type: string
                  pattern: '^(plan-[0-9a-f]+)?$'
                writeOutputsToSecret:
                  type: object
                  required: [name]
                  properties:
                    name: *name
                    namespace: *namespace
                    outputs:
                      description: Each as NAME or NAME:KEY. By default, all.
                      type: array
                      items: {type: string}
                    labels: &texts
                      type: object
                      additionalProperties: {type: string}
                    annotations: *texts
                destroyResourcesOnDeletion:
                  description: Whether deleting the Stack destroys its resources, with no further approval.
                  type: boolean
                  default: false
                suspend:
                  description: While true, no run starts.
                  type: boolean
                  default: false
                dependsOn:
                  description: Stacks that must be ready before this one runs.
                  type: array
                  items: *reference
            status:
              type: object
              default: {observedGeneration: -1}
              properties:
                observedGeneration: {type: integer, format: int64}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64}
                plan:
                  type: object
                  properties:
                    pending: {type: string, description: The id of the plan that awaits approval.}
                    summary: {type: string}
                    dataLoss:
                      type: string
                      description: The URNs, one a line, whose data the pending plan loses without consent.
                    lastApplied: {type: string}
                lastAttemptedRevision: {type: string}
                lastAppliedRevision: {type: string}
                state:
                  description: The stack that was last applied. This is what a deletion destroys.
                  type: object
                  properties:
                    project: {type: string}
                    stack: {type: string}
                    backend: {type: string}
                    claim: {type: string}
                run:
                  description: The run that is under way.
                  type: object
                  properties:
                    id: {type: string}
                    generation: {type: integer, format: int64}
                    trigger: {type: string}
                    claim: {type: string}
                    started: {type: string, format: date-time}
                lastRun:
                  type: object
                  properties:
                    trigger: {type: string, description: A digest of everything whose change starts a run.}
                    ended: {type: string, format: date-time}
                    failures: {type: integer, description: The number of consecutive failed runs.}
