# The overlay `observe`, as one Pod with one volume.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../observe]
components: [../../../components/single-pod]
