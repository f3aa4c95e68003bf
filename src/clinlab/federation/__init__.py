"""Federated training: strategies, the round loop, simulation and deployment. It knows weights and sites, not NER."""
