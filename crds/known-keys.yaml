# Written by `make generate`.
apiVersion: admissionregistration.k8s.io/v1
metadata:
  name: known-keys.descheduler-operator.io
kind: ValidatingAdmissionPolicy
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - descheduler-operator.io
      apiVersions:
      - v1alpha1
      operations:
      - CREATE
      - UPDATE
      resources:
      - deschedulerpolicies
  variables:
  - name: faults
    expression: '[[''apiVersion'', ''kind'', ''metadata'', ''spec'', ''status'']].map(v, dyn(object).filter(k, !(k
      in v)).map(k, '''' + k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0
      ? ''write '' + v.filter(n, n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', ''))
      + ''. '').join(''''))[0] + [[''profiles'', ''nodeSelector'', ''maxNoOfPodsToEvictPerNode'', ''maxNoOfPodsToEvictPerNamespace'',
      ''maxNoOfPodsToEvictTotal'', ''budgets'', ''gracePeriodSeconds'', ''evictionFailureEventNotification'', ''metricsCollector'',
      ''metricsProviders'', ''interval'', ''triggers'', ''dryRun'', ''suspend'', ''windows'', ''safeguards'', ''steering'',
      ''costs'', ''schedulers'']].map(v, dyn(object.spec).filter(k, !(k in v)).map(k, ''spec.'' + k + '' is unknown
      here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii()
      == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0] + (''profiles''
      in dyn(object.spec) ? dyn(object.spec)[''profiles''].map(profiles, [[''name'', ''objectives'', ''pluginConfig'',
      ''plugins'', ''whenIdle'']].map(v, profiles.filter(k, !(k in v)).map(k, ''spec.profiles[].'' + k + '' is unknown
      here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii()
      == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0] + (''pluginConfig''
      in profiles ? profiles[''pluginConfig''].map(pluginConfig, [[''name'', ''args'']].map(v, pluginConfig.filter(k,
      !(k in v)).map(k, ''spec.profiles[].pluginConfig['' + pluginConfig.name + ''].'' + k + '' is unknown here:
      '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii() ==
      k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0] + (''args'' in pluginConfig
      ? [{''DefaultEvictor'': [''labelSelector'', ''namespaceLabelSelector'', ''priorityThreshold'', ''nodeFit'',
      ''nodeSelector'', ''minReplicas'', ''minPodAge'', ''noEvictionPolicy'', ''podProtections'', ''evictSystemCriticalPods'',
      ''evictFailedBarePods'', ''evictLocalStoragePods'', ''evictDaemonSetPods'', ''ignorePvcPods'', ''ignorePodsWithoutPDB''],
      ''HighNodeUtilization'': [''namespaces'', ''labelSelector'', ''ownerKinds'', ''nodeSelector'', ''thresholds'',
      ''numberOfNodes'', ''evictableNamespaces'', ''evictionModes'', ''minSavingsPerEviction''], ''LowNodeUtilization'':
      [''namespaces'', ''labelSelector'', ''ownerKinds'', ''nodeSelector'', ''thresholds'', ''numberOfNodes'', ''evictableNamespaces'',
      ''targetThresholds'', ''useDeviationThresholds'', ''evictionLimits'', ''metricsUtilization''], ''RemoveDuplicates'':
      [''namespaces'', ''labelSelector'', ''ownerKinds'', ''nodeSelector'', ''excludeOwnerKinds''], ''RemovePodsViolatingTopologySpreadConstraint'':
      [''namespaces'', ''labelSelector'', ''ownerKinds'', ''nodeSelector'', ''constraints'', ''topologyBalanceNodeFit''],
      ''MakeRoomForPendingPods'': [''namespaces'', ''labelSelector'', ''ownerKinds'', ''nodeSelector'', ''minPendingSeconds''],
      ''RemovePodsViolatingInterPodAntiAffinity'': [''namespaces'', ''labelSelector'', ''ownerKinds'', ''nodeSelector'',
      ''includePreferred''], ''RemovePodsViolatingPodAffinity'': [''namespaces'', ''labelSelector'', ''ownerKinds'',
      ''nodeSelector'', ''includePreferred''], ''RemovePodsViolatingNodeAffinity'': [''namespaces'', ''labelSelector'',
      ''ownerKinds'', ''nodeSelector'', ''nodeAffinityType'', ''includeNodeSelector''], ''RemovePodsViolatingNodeTaints'':
      [''namespaces'', ''labelSelector'', ''ownerKinds'', ''nodeSelector'', ''includePreferNoSchedule'', ''excludedTaints'',
      ''includedTaints''], ''RemovePodsHavingTooManyRestarts'': [''namespaces'', ''labelSelector'', ''ownerKinds'',
      ''nodeSelector'', ''podRestartThreshold'', ''includingInitContainers'', ''states''], ''PodLifeTime'': [''namespaces'',
      ''labelSelector'', ''ownerKinds'', ''nodeSelector'', ''maxPodLifeTimeSeconds'', ''states'', ''conditions'',
      ''exitCodes'', ''includingInitContainers'', ''includingEphemeralContainers''], ''RestartOnSchedule'': [''namespaces'',
      ''labelSelector'', ''ownerKinds'', ''nodeSelector'', ''startingDeadlineSeconds''], ''RemoveFailedPods'': [''namespaces'',
      ''labelSelector'', ''ownerKinds'', ''nodeSelector'', ''minPodLifetimeSeconds'', ''excludeOwnerKinds'', ''reasons'',
      ''exitCodes'', ''includingInitContainers'']}[pluginConfig.name]].map(v, pluginConfig[''args''].filter(k, !(k
      in v)).map(k, ''spec.profiles[].pluginConfig['' + pluginConfig.name + ''].args.'' + k + '' is unknown here:
      '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii() ==
      k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0] + (''labelSelector''
      in pluginConfig[''args''] ? [[''matchLabels'', ''matchExpressions'']].map(v, pluginConfig[''args''][''labelSelector''].filter(k,
      !(k in v)).map(k, ''spec.profiles[].pluginConfig['' + pluginConfig.name + ''].args.labelSelector.'' + k +
      '' is unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n,
      n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0]
      + (''matchExpressions'' in pluginConfig[''args''][''labelSelector''] ? pluginConfig[''args''][''labelSelector''][''matchExpressions''].map(matchExpressions,
      [[''key'', ''operator'', ''values'']].map(v, matchExpressions.filter(k, !(k in v)).map(k, ''spec.profiles[].pluginConfig[''
      + pluginConfig.name + ''].args.labelSelector.matchExpressions[].'' + k + '' is unknown here: '' + (size(v.filter(n,
      n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii() == k.lowerAscii())[0] : ''the
      valid keys are '' + v.join('', '')) + ''. '').join(''''))[0]).join('''') : '''') : '''') + (''namespaceLabelSelector''
      in pluginConfig[''args''] ? [[''matchLabels'', ''matchExpressions'']].map(v, pluginConfig[''args''][''namespaceLabelSelector''].filter(k,
      !(k in v)).map(k, ''spec.profiles[].pluginConfig['' + pluginConfig.name + ''].args.namespaceLabelSelector.''
      + k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n,
      n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0]
      + (''matchExpressions'' in pluginConfig[''args''][''namespaceLabelSelector''] ? pluginConfig[''args''][''namespaceLabelSelector''][''matchExpressions''].map(matchExpressions,
      [[''key'', ''operator'', ''values'']].map(v, matchExpressions.filter(k, !(k in v)).map(k, ''spec.profiles[].pluginConfig[''
      + pluginConfig.name + ''].args.namespaceLabelSelector.matchExpressions[].'' + k + '' is unknown here: '' +
      (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii() == k.lowerAscii())[0]
      : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0]).join('''') : '''') : '''') + (''priorityThreshold''
      in pluginConfig[''args''] ? [[''value'', ''name'']].map(v, pluginConfig[''args''][''priorityThreshold''].filter(k,
      !(k in v)).map(k, ''spec.profiles[].pluginConfig['' + pluginConfig.name + ''].args.priorityThreshold.'' +
      k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n,
      n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0]
      : '''') + (''podProtections'' in pluginConfig[''args''] ? [[''defaultDisabled'', ''extraEnabled'', ''config'']].map(v,
      pluginConfig[''args''][''podProtections''].filter(k, !(k in v)).map(k, ''spec.profiles[].pluginConfig['' +
      pluginConfig.name + ''].args.podProtections.'' + k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii()
      == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys
      are '' + v.join('', '')) + ''. '').join(''''))[0] + (''config'' in pluginConfig[''args''][''podProtections'']
      ? [[''PodsWithPVC'', ''PodsWithLocalStorage'']].map(v, pluginConfig[''args''][''podProtections''][''config''].filter(k,
      !(k in v)).map(k, ''spec.profiles[].pluginConfig['' + pluginConfig.name + ''].args.podProtections.config.''
      + k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n,
      n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0]
      + (''PodsWithPVC'' in pluginConfig[''args''][''podProtections''][''config''] ? [[''protectedStorageClasses'']].map(v,
      pluginConfig[''args''][''podProtections''][''config''][''PodsWithPVC''].filter(k, !(k in v)).map(k, ''spec.profiles[].pluginConfig[''
      + pluginConfig.name + ''].args.podProtections.config.PodsWithPVC.'' + k + '' is unknown here: '' + (size(v.filter(n,
      n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii() == k.lowerAscii())[0] : ''the
      valid keys are '' + v.join('', '')) + ''. '').join(''''))[0] + (''protectedStorageClasses'' in pluginConfig[''args''][''podProtections''][''config''][''PodsWithPVC'']
      ? pluginConfig[''args''][''podProtections''][''config''][''PodsWithPVC''][''protectedStorageClasses''].map(protectedStorageClasses,
      [[''name'']].map(v, protectedStorageClasses.filter(k, !(k in v)).map(k, ''spec.profiles[].pluginConfig[''
      + pluginConfig.name + ''].args.podProtections.config.PodsWithPVC.protectedStorageClasses['' + protectedStorageClasses.name
      + ''].'' + k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write
      '' + v.filter(n, n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0]).join('''')
      : '''') : '''') + (''PodsWithLocalStorage'' in pluginConfig[''args''][''podProtections''][''config''] ? [[''ignoredVolumeNames'',
      ''ignoreMemoryBacked'']].map(v, pluginConfig[''args''][''podProtections''][''config''][''PodsWithLocalStorage''].filter(k,
      !(k in v)).map(k, ''spec.profiles[].pluginConfig['' + pluginConfig.name + ''].args.podProtections.config.PodsWithLocalStorage.''
      + k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n,
      n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0]
      : '''') : '''') : '''') + (''namespaces'' in pluginConfig[''args''] ? [[''include'', ''exclude'', ''excludePrefixes'']].map(v,
      pluginConfig[''args''][''namespaces''].filter(k, !(k in v)).map(k, ''spec.profiles[].pluginConfig['' + pluginConfig.name
      + ''].args.namespaces.'' + k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii()))
      > 0 ? ''write '' + v.filter(n, n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys are '' + v.join('',
      '')) + ''. '').join(''''))[0] : '''') + (''ownerKinds'' in pluginConfig[''args''] ? [[''include'', ''exclude'',
      ''excludePrefixes'']].map(v, pluginConfig[''args''][''ownerKinds''].filter(k, !(k in v)).map(k, ''spec.profiles[].pluginConfig[''
      + pluginConfig.name + ''].args.ownerKinds.'' + k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii()
      == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys
      are '' + v.join('', '')) + ''. '').join(''''))[0] : '''') + (''evictableNamespaces'' in pluginConfig[''args'']
      ? [[''include'', ''exclude'']].map(v, pluginConfig[''args''][''evictableNamespaces''].filter(k, !(k in v)).map(k,
      ''spec.profiles[].pluginConfig['' + pluginConfig.name + ''].args.evictableNamespaces.'' + k + '' is unknown
      here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii()
      == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0] : '''') + (''evictionLimits''
      in pluginConfig[''args''] ? [[''node'']].map(v, pluginConfig[''args''][''evictionLimits''].filter(k, !(k in
      v)).map(k, ''spec.profiles[].pluginConfig['' + pluginConfig.name + ''].args.evictionLimits.'' + k + '' is
      unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii()
      == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0] : '''') + (''metricsUtilization''
      in pluginConfig[''args''] ? [[''source'', ''metricsServer'', ''prometheus'']].map(v, pluginConfig[''args''][''metricsUtilization''].filter(k,
      !(k in v)).map(k, ''spec.profiles[].pluginConfig['' + pluginConfig.name + ''].args.metricsUtilization.'' +
      k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n,
      n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0]
      + (''prometheus'' in pluginConfig[''args''][''metricsUtilization''] ? [[''query'', ''preset'', ''matchLabels'',
      ''nodeLabel'', ''window'']].map(v, pluginConfig[''args''][''metricsUtilization''][''prometheus''].filter(k,
      !(k in v)).map(k, ''spec.profiles[].pluginConfig['' + pluginConfig.name + ''].args.metricsUtilization.prometheus.''
      + k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n,
      n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0]
      : '''') : '''') + (''conditions'' in pluginConfig[''args''] ? pluginConfig[''args''][''conditions''].map(conditions,
      [[''type'', ''status'', ''reason'', ''minTimeSinceLastTransitionSeconds'']].map(v, conditions.filter(k, !(k
      in v)).map(k, ''spec.profiles[].pluginConfig['' + pluginConfig.name + ''].args.conditions[].'' + k + '' is
      unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii()
      == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0]).join('''') : '''')
      : '''')).join('''') : '''') + (''plugins'' in profiles ? [[''deschedule'', ''balance'', ''filter'', ''preevictionfilter'',
      ''presort'', ''sort'']].map(v, profiles[''plugins''].filter(k, !(k in v)).map(k, ''spec.profiles[].plugins.''
      + k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n,
      n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0]
      + (''deschedule'' in profiles[''plugins''] ? [[''enabled'', ''disabled'']].map(v, profiles[''plugins''][''deschedule''].filter(k,
      !(k in v)).map(k, ''spec.profiles[].plugins.deschedule.'' + k + '' is unknown here: '' + (size(v.filter(n,
      n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii() == k.lowerAscii())[0] : ''the
      valid keys are '' + v.join('', '')) + ''. '').join(''''))[0] : '''') + (''balance'' in profiles[''plugins'']
      ? [[''enabled'', ''disabled'']].map(v, profiles[''plugins''][''balance''].filter(k, !(k in v)).map(k, ''spec.profiles[].plugins.balance.''
      + k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n,
      n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0]
      : '''') + (''filter'' in profiles[''plugins''] ? [[''enabled'', ''disabled'']].map(v, profiles[''plugins''][''filter''].filter(k,
      !(k in v)).map(k, ''spec.profiles[].plugins.filter.'' + k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii()
      == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys
      are '' + v.join('', '')) + ''. '').join(''''))[0] : '''') + (''preevictionfilter'' in profiles[''plugins'']
      ? [[''enabled'', ''disabled'']].map(v, profiles[''plugins''][''preevictionfilter''].filter(k, !(k in v)).map(k,
      ''spec.profiles[].plugins.preevictionfilter.'' + k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii()
      == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys
      are '' + v.join('', '')) + ''. '').join(''''))[0] : '''') + (''presort'' in profiles[''plugins''] ? [[''enabled'',
      ''disabled'']].map(v, profiles[''plugins''][''presort''].filter(k, !(k in v)).map(k, ''spec.profiles[].plugins.presort.''
      + k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n,
      n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0]
      : '''') + (''sort'' in profiles[''plugins''] ? [[''enabled'', ''disabled'']].map(v, profiles[''plugins''][''sort''].filter(k,
      !(k in v)).map(k, ''spec.profiles[].plugins.sort.'' + k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii()
      == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys
      are '' + v.join('', '')) + ''. '').join(''''))[0] : '''') : '''')).join('''') : '''') + (''budgets'' in dyn(object.spec)
      ? dyn(object.spec)[''budgets''].map(budgets, [[''per'', ''max'', ''every'']].map(v, budgets.filter(k, !(k
      in v)).map(k, ''spec.budgets[].'' + k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii()))
      > 0 ? ''write '' + v.filter(n, n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys are '' + v.join('',
      '')) + ''. '').join(''''))[0]).join('''') : '''') + (''metricsCollector'' in dyn(object.spec) ? [[''enabled'']].map(v,
      dyn(object.spec)[''metricsCollector''].filter(k, !(k in v)).map(k, ''spec.metricsCollector.'' + k + '' is
      unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii()
      == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0] : '''') + (''metricsProviders''
      in dyn(object.spec) ? dyn(object.spec)[''metricsProviders''].map(metricsProviders, [[''source'', ''prometheus'']].map(v,
      metricsProviders.filter(k, !(k in v)).map(k, ''spec.metricsProviders[].'' + k + '' is unknown here: '' + (size(v.filter(n,
      n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii() == k.lowerAscii())[0] : ''the
      valid keys are '' + v.join('', '')) + ''. '').join(''''))[0] + (''prometheus'' in metricsProviders ? [[''url'',
      ''authToken'', ''basicAuth'', ''headers'', ''caBundle'']].map(v, metricsProviders[''prometheus''].filter(k,
      !(k in v)).map(k, ''spec.metricsProviders[].prometheus.'' + k + '' is unknown here: '' + (size(v.filter(n,
      n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii() == k.lowerAscii())[0] : ''the
      valid keys are '' + v.join('', '')) + ''. '').join(''''))[0] + (''authToken'' in metricsProviders[''prometheus'']
      ? [[''secretReference'']].map(v, metricsProviders[''prometheus''][''authToken''].filter(k, !(k in v)).map(k,
      ''spec.metricsProviders[].prometheus.authToken.'' + k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii()
      == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys
      are '' + v.join('', '')) + ''. '').join(''''))[0] + (''secretReference'' in metricsProviders[''prometheus''][''authToken'']
      ? [[''namespace'', ''name'']].map(v, metricsProviders[''prometheus''][''authToken''][''secretReference''].filter(k,
      !(k in v)).map(k, ''spec.metricsProviders[].prometheus.authToken.secretReference.'' + k + '' is unknown here:
      '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii() ==
      k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0] : '''') : '''') +
      (''basicAuth'' in metricsProviders[''prometheus''] ? [[''secretReference'']].map(v, metricsProviders[''prometheus''][''basicAuth''].filter(k,
      !(k in v)).map(k, ''spec.metricsProviders[].prometheus.basicAuth.'' + k + '' is unknown here: '' + (size(v.filter(n,
      n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii() == k.lowerAscii())[0] : ''the
      valid keys are '' + v.join('', '')) + ''. '').join(''''))[0] + (''secretReference'' in metricsProviders[''prometheus''][''basicAuth'']
      ? [[''namespace'', ''name'']].map(v, metricsProviders[''prometheus''][''basicAuth''][''secretReference''].filter(k,
      !(k in v)).map(k, ''spec.metricsProviders[].prometheus.basicAuth.secretReference.'' + k + '' is unknown here:
      '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii() ==
      k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0] : '''') : '''') :
      '''')).join('''') : '''') + (''windows'' in dyn(object.spec) ? dyn(object.spec)[''windows''].map(windows,
      [[''schedule'', ''duration'', ''timeZone'']].map(v, windows.filter(k, !(k in v)).map(k, ''spec.windows[].''
      + k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n,
      n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0]).join('''')
      : '''') + (''safeguards'' in dyn(object.spec) ? [[''enabled'', ''maxUnavailablePerWorkload'', ''maxInFlight'',
      ''singleReplica'', ''alwaysSurge'', ''assumeNodeProvisioning'', ''moveBatchPods'', ''moveDuringRollouts'',
      ''extraOwnerKinds'', ''maxUnhealthyNodes'', ''settleTime'', ''schedulingTimeout'', ''provisioningTimeout'',
      ''readyTimeout'', ''initialBackoff'', ''maxBackoff'', ''haltAfterFailures'', ''maxRecurrences'', ''recurrenceWindow'',
      ''deletionCandidateAge'', ''goalTimeout'']].map(v, dyn(object.spec)[''safeguards''].filter(k, !(k in v)).map(k,
      ''spec.safeguards.'' + k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) >
      0 ? ''write '' + v.filter(n, n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', ''))
      + ''. '').join(''''))[0] : '''') + (''steering'' in dyn(object.spec) ? [[''mode'', ''maxNodes'', ''scaleDown'']].map(v,
      dyn(object.spec)[''steering''].filter(k, !(k in v)).map(k, ''spec.steering.'' + k + '' is unknown here: ''
      + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n, n.lowerAscii() == k.lowerAscii())[0]
      : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0] : '''') + (''costs'' in dyn(object.spec)
      ? [[''currency'', ''perHour'', ''spotFactor'', ''nodes'']].map(v, dyn(object.spec)[''costs''].filter(k, !(k
      in v)).map(k, ''spec.costs.'' + k + '' is unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii()))
      > 0 ? ''write '' + v.filter(n, n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys are '' + v.join('',
      '')) + ''. '').join(''''))[0] + (''nodes'' in dyn(object.spec)[''costs''] ? dyn(object.spec)[''costs''][''nodes''].map(nodes,
      [[''nodeSelector'', ''perHour'']].map(v, nodes.filter(k, !(k in v)).map(k, ''spec.costs.nodes[].'' + k + ''
      is unknown here: '' + (size(v.filter(n, n.lowerAscii() == k.lowerAscii())) > 0 ? ''write '' + v.filter(n,
      n.lowerAscii() == k.lowerAscii())[0] : ''the valid keys are '' + v.join('', '')) + ''. '').join(''''))[0]).join('''')
      : '''') : '''')'
  validations:
  - expression: variables.faults == ''
    message: The policy has unknown keys. `descheduler-operator validate` lists them.
    messageExpression: variables.faults
---
apiVersion: admissionregistration.k8s.io/v1
metadata:
  name: known-keys.descheduler-operator.io
kind: ValidatingAdmissionPolicyBinding
spec:
  policyName: known-keys.descheduler-operator.io
  validationActions:
  - Deny
